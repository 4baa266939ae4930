"""Open-loop MCTS over strategies or moves, which DMNA mines with and GDP-Zero plays by."""
