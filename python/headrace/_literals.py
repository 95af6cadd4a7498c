"""The constants that a function's source spells out, which tell what inputs it cares about."""

from collections.abc import Iterable, Iterator
from types import CodeType
from typing import Any


def _flattened(constants: Iterable[Any]) -> Iterator[Any]:
    for constant in constants:
        if isinstance(constant, CodeType):
            yield from _flattened(constant.co_consts)
        elif isinstance(constant, tuple | frozenset):
            yield from _flattened(sorted(constant, key=repr))
        else:
            yield constant


def literals_in(function: Any, kinds: tuple[type, ...]) -> list[Any]:
    code = getattr(function, "__code__", None)
    return [constant for constant in _flattened([code]) if type(constant) in kinds]
