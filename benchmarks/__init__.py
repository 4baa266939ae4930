"""Speed, as ratios to baselines that are measured in the same run. docs/performance.md has the results."""
