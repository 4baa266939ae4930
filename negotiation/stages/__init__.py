"""The stages of a run: settings in, run folder out."""
