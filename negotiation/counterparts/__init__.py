"""The other side of a dialogue: played by a model with a persona, or by fixed rules."""
