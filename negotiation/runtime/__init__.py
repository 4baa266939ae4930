"""Ray start-up, the actor pool, the run folder and progress."""
