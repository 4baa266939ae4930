"""The models that the product hosts itself, and where their weights come from."""
