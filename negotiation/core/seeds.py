"""Seeds and digests that depend on what is being computed, never on when or where."""

import hashlib
import json
import random


def digest(*parts: object) -> str:
    """A short, stable name for JSON-like content."""
    encoded = json.dumps(parts, sort_keys=True, default=str).encode()
    return hashlib.sha256(encoded).hexdigest()[:16]


def derive_seed(*parts: object) -> int:
    # 31 bits: some servers read the seed as a signed 32-bit integer.
    return int(digest(*parts), 16) % 2**31


def random_for(*parts: object) -> random.Random:
    return random.Random(digest(*parts))


def attempt_seeds(seed: int) -> list[int]:
    """A model that says nothing is asked again, twice."""
    return [seed, derive_seed(seed, "again", 1), derive_seed(seed, "again", 2)]
