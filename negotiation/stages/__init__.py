"""What every stage uses: its spec and record, its models, its data and opponents, a workspace, and Ray Train."""
