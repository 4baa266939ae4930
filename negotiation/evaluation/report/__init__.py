"""A run's results as people read them: in the terminal, and as one HTML file."""
