"""What all trainers share on Ray Train. `ray_train` is the entry point, and the driver imports no torch for it."""
