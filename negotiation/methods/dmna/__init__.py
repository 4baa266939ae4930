"""DMNA: preference pairs from tree search, and DPO on them."""
