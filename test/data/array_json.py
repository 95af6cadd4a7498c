"""The components of an element as JSON, including arrays of arrays."""

import numpy as np


def _described(value):
    if isinstance(value, bytes):
        return value.decode()
    items = [_described(item) for item in value.flat] if value.dtype == object else value.tolist()
    return [value.dtype.name, list(value.shape), items]


def as_json(element):
    """In a graph's order, which keeps no structure."""
    if isinstance(element, dict):
        element = tuple(element[key] for key in sorted(element))
    if isinstance(element, tuple):
        return [part for item in element for part in as_json(item)]
    return [_described(element if isinstance(element, bytes) else np.asarray(element))]
