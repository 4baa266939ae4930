"""A bounded cache, for where `functools.lru_cache` cannot hash the arguments or make the value."""

from collections.abc import Callable, Hashable
from typing import TypeVar

Value = TypeVar("Value")


class Recent(dict[Hashable, Value]):
    """A dict that starts afresh when it is full."""

    def __init__(self, most: int = 128) -> None:
        self.most = most

    def made(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """The value for this key, which `make` gives if there is none."""
        if (found := self.get(key)) is None:
            found = self[key] = make()
        return found

    def __reduce__(self) -> tuple[type, tuple[int]]:
        # A copy for another process starts empty.
        return Recent, (self.most,)

    def __setitem__(self, key: Hashable, value: Value) -> None:
        if len(self) >= self.most and key not in self:
            self.clear()
        super().__setitem__(key, value)
