"""Ray's start-up, resources, actor pool and Serve applications; the run folder, budgets, progress and downloads."""
