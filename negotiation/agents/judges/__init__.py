"""Questions put to a model about a dialogue: its outcome, its quality, and whether a draft will do."""
