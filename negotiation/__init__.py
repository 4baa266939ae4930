"""Train and evaluate dialogue agents that negotiate, persuade and support."""
