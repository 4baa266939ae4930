"""The networks of the baselines that are one encoder-decoder. Each has a file for what it adds to that."""

BLUEPRINT = "responder.json"
