"""Training of the strategy planner: supervised, then PPO."""
