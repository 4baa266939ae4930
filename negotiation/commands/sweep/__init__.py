"""Sweeps with Ray Tune, whose trials share the stages that they have in common."""
