"""Tuning under Ray Train. `launch` is the entry point, and the driver's side of it imports no torch."""
