"""Speed, as ratios to baselines that are measured in the same run."""

import os

# A reply from the cache would pass for a fast one.
os.environ["NEGOTIATION_CACHE"] = "0"
