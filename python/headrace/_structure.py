"""Nested tuples, lists and dicts, flattened in TensorFlow's order: a dict by its sorted keys."""

from collections.abc import Iterator, Mapping
from typing import Any

_Kinds = tuple[type[Any], ...]


def flatten(structure: Any, sequences: _Kinds = (tuple,)) -> list[Any]:
    """By default a list is a leaf, since a dataset takes it for a tensor."""
    if isinstance(structure, Mapping):
        structure = tuple(structure[key] for key in sorted(structure))
    if isinstance(structure, sequences):
        return [leaf for item in structure for leaf in flatten(item, sequences)]
    return [structure]


def rebuild(like: Any, leaves: Iterator[Any], sequences: _Kinds = (tuple,)) -> Any:
    """The inverse of `flatten`."""
    if isinstance(like, Mapping):
        built = {key: rebuild(like[key], leaves, sequences) for key in sorted(like)}
        return {key: built[key] for key in like}
    if not isinstance(like, sequences):
        return next(leaves)
    items = [rebuild(item, leaves, sequences) for item in like]
    return type(like)(*items) if hasattr(like, "_fields") else type(like)(items)
