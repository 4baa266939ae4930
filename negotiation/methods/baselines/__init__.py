"""The baselines that are one encoder-decoder, tuned on a corpus to plan and to write."""
