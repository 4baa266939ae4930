"""ProDSP: tuning the planner, improving it with PPO, and scoring agents against a corpus."""
