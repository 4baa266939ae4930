"""Seeds and digests that depend on what is being computed, never on when or where."""

import hashlib
import json
import random

_encoded = json.JSONEncoder(sort_keys=True, default=str).encode


def digest(*parts: object) -> str:
    """A short, stable name for JSON-like content."""
    return hashlib.sha256(_encoded(parts).encode()).hexdigest()[:16]


class GrowingDigest:
    """Computes `digest(*head, items, last)` for a growing list of items, without reading the earlier ones again."""

    def __init__(self, *head: object) -> None:
        self._so_far, self._separator = hashlib.sha256(_encoded([*head, []]).removesuffix("]]").encode()), ""

    def append(self, item: object) -> None:
        self._so_far.update(f"{self._separator}{_encoded(item)}".encode())
        self._separator = ", "

    def digest(self, last: object) -> str:
        (whole := self._so_far.copy()).update(f"], {_encoded(last)}]".encode())
        return whole.hexdigest()[:16]


def derive_seed(*parts: object) -> int:
    # 31 bits: some servers read the seed as a signed 32-bit integer.
    return int(digest(*parts), 16) % 2**31


def random_for(*parts: object) -> random.Random:
    return random.Random(digest(*parts))


def attempt_seeds(seed: int) -> list[int]:
    """The seeds of three attempts at a call: a model that says nothing is asked again, twice."""
    return [seed, derive_seed(seed, "again", 1), derive_seed(seed, "again", 2)]
