"""Playing the agents, measuring their episodes, reporting the figures, and auditing the judges behind them."""
