"""How many elements a pipeline has, where that follows from its stages alone."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING

from .. import _native
from ._stages import upstream

if TYPE_CHECKING:
    from ._elements import Elements

#: What `cardinality` gives in the place of a count. The numbers are tf.data's.
INFINITE_CARDINALITY, UNKNOWN_CARDINALITY = -1, -2

_counts: weakref.WeakKeyDictionary[Elements, int] = weakref.WeakKeyDictionary()


def _count(elements: Elements) -> int:
    count = _native.cardinality(elements._dataset)
    has_filter = any(node.op == "FilterDataset" for node in upstream(elements._last))
    if count == UNKNOWN_CARDINALITY or not has_filter or elements._passes == "none":
        return count
    # A pass may have removed a filter that accepts everything, and that must not show.
    arguments = elements._graph, elements._name, elements._feeds, "none", elements._form
    return _native.cardinality(type(elements)(*arguments, elements._lineage)._dataset)


def cardinality_of(elements: Elements) -> int:
    if elements not in _counts:
        _counts[elements] = _count(elements)
    return _counts[elements]


def length_of(cardinality: int) -> int:
    """Raises TypeError, since that is the one error of `len` that `list` puts up with."""
    if cardinality == INFINITE_CARDINALITY:
        raise TypeError("this pipeline has no length, since it is infinite")
    if cardinality == UNKNOWN_CARDINALITY:
        raise TypeError("the length of this pipeline is unknown until it has been read")
    return cardinality
