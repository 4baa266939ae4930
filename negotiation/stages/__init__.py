"""What any stage stands on: its spec and result, the models of its roles, its data, and a place to work."""
