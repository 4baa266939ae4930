"""Open-loop MCTS over strategies, and the preference pairs that come of it."""
