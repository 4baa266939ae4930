"""Commands as work: names are resolved here, and stages are put in order and run."""
