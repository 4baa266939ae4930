"""The one way to reach a language model: an OpenAI-compatible endpoint."""
