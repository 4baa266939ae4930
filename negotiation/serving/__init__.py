"""The agent endpoint, the conversations that it keeps, and its pages."""
