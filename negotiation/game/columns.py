"""Columns: the numbers of one table, or of many tables at once.

A column is a plain value for one table. For a batch it is a numpy array whose last axis runs over the tables; any axis
before it runs over ways to play them. Arithmetic, comparisons, `&` and `|` serve both. These functions stand in for
`if`, `not`, `min` and the like, and keep one table at the speed of plain Python.
"""

from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy import ndarray

Column = Any
T = TypeVar("T")


def where(condition: Column, chosen: T, otherwise: T) -> T:
    """`chosen` where the condition holds. Both may be columns, or dicts or named tuples of them."""
    if type(condition) is not ndarray:
        return chosen if condition else otherwise
    merged: Any = chosen
    if isinstance(chosen, dict):
        merged = {name: where(condition, each, otherwise[name]) for name, each in chosen.items()}  # type: ignore[index]
    elif isinstance(chosen, tuple):
        merged = type(chosen)(*(where(condition, *both) for both in zip(chosen, otherwise, strict=True)))  # type: ignore[call-overload]
    elif chosen is not otherwise:
        merged = np.where(condition, chosen, otherwise)  # type: ignore[call-overload]
    return merged  # type: ignore[no-any-return]


def negated(condition: Column) -> Column:
    return condition ^ True


def anywhere(condition: Column) -> bool:
    return bool(condition.any() if type(condition) is ndarray else condition)


def least(one: Column, other: Column) -> Column:
    return np.minimum(one, other) if ndarray in (type(one), type(other)) else min(one, other)


def most(one: Column, other: Column) -> Column:
    return np.maximum(one, other) if ndarray in (type(one), type(other)) else max(one, other)


def rounded(number: Column) -> Column:
    return np.rint(number) if type(number) is ndarray else round(number)


def by_table(function: Callable[..., Any], *columns: Column) -> Column:
    """A plain function's result at each table. If that is a tuple, a column for each of its places."""
    if ndarray not in map(type, columns):
        return function(*columns)
    spread = np.broadcast_arrays(*columns)
    found = np.array(list(map(function, *(each.ravel().tolist() for each in spread))))
    return np.ascontiguousarray(found.T).reshape(found.shape[1:] + spread[0].shape)


def at(column: Column, place: tuple[int, ...]) -> Any:
    """The plain value at one place of a batch."""
    if type(column) is not ndarray:
        return column
    own = place[len(place) - column.ndim :]
    return column.item(*(index if size > 1 else 0 for index, size in zip(own, column.shape, strict=True)))


def stacked(records: Sequence[T]) -> T:
    """One record whose fields are columns, from a dataclass or plain value for each table, or by its `stacked`."""
    first: Any = records[0]
    if all(each is first for each in records):
        return records[0]
    if hasattr(first, "stacked"):
        return first.stacked(records)  # type: ignore[no-any-return]
    if is_dataclass(first) and not isinstance(first, type):
        columns = {each.name: stacked([getattr(record, each.name) for record in records]) for each in fields(first)}
        return replace(first, **columns)  # type: ignore[return-value]
    return np.array(records)  # type: ignore[return-value]


def picked(record: Any, tables: ndarray) -> Any:
    """A batch of some `tables` of another, in any order and with repeats. It is a column, or a dataclass or tuple of
    them."""
    if isinstance(record, tuple):
        return tuple(picked(each, tables) for each in record)
    if is_dataclass(record) and not isinstance(record, type):
        return replace(record, **{each.name: picked(getattr(record, each.name), tables) for each in fields(record)})
    return record.take(tables) if hasattr(record, "take") else record
