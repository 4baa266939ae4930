"""A bounded cache, for where `functools.lru_cache` cannot hash the arguments or make the value."""

from collections.abc import Hashable
from typing import TypeVar

Value = TypeVar("Value")


class Recent(dict[Hashable, Value]):
    """A dict that starts afresh when it is full."""

    most = 128

    def __setitem__(self, key: Hashable, value: Value) -> None:
        if len(self) >= self.most and key not in self:
            self.clear()
        super().__setitem__(key, value)
