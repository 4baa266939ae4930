"""The small models that choose strategies. They are not chat models, and run inside the actors."""
