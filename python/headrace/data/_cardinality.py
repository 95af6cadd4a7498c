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


def _count_without_passes(elements: Elements, dataset: str) -> int:
    arguments = elements._graph, dataset, elements._feeds, "none", elements._form
    return _count(type(elements)(*arguments, elements._lineage))


def _count(elements: Elements) -> int:
    last = elements._last
    if "_deals" in last.attrs and "_by_files" not in last.attrs:
        # Once the shard has moved before a repeat, the stages no longer show its length.
        whole = _count_without_passes(elements, last.inputs[0].name)
        num_shards, index = (int(value.constant) for value in last.inputs[1:])
        return whole if whole < 0 else len(range(index, whole, num_shards))
    count = _native.cardinality(elements._dataset)
    has_filter = any(node.op == "FilterDataset" for node in upstream(last))
    if count == UNKNOWN_CARDINALITY or not has_filter or elements._passes == "none":
        return count
    # A pass may have removed a filter that accepts everything, and that must not show.
    return _count_without_passes(elements, elements._name)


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
