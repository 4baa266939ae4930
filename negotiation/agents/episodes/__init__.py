"""Playing a dialogue to its end, and scoring it."""
