"""Turns Elements into a tf.data.Dataset that only passes them on."""

import threading
import weakref
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

import tensorflow as tf

from .._elements import ElementIterator, Elements
from .._forms import components_of, fill
from .._parts import in_parts, types_of_parts
from .._specs import RaggedTensorSpec, SparseTensorSpec, Spec, layout_of
from .from_tf import from_tf

_MOST_UNREAD = 16


class _Tickets:
    """Starts one of our iterators for each that TensorFlow has made, read or not.

    An iterator draws its shuffles' orders when it is made, and Keras makes some that it never
    reads. A generator hears nothing of those. But a random number is drawn at that moment too, and
    we know the sequence of those, so each iterator's number tells how many came before it.
    """

    def __init__(self) -> None:
        self.dataset = tf.data.Dataset.random(1, rerandomize_each_iteration=True).take(1)
        self._twin = from_tf(self.dataset)
        self._coming: deque[int] = deque()
        self._lock = threading.Lock()

    def redeem(self, ticket: int, elements: Elements) -> ElementIterator:
        with self._lock:
            while len(self._coming) < _MOST_UNREAD:
                self._coming.append(int(next(iter(self._twin))))
            if ticket in self._coming:
                while self._coming.popleft() != ticket:
                    iter(elements).close()
            return iter(elements)


_tickets: weakref.WeakKeyDictionary[Elements, _Tickets] = weakref.WeakKeyDictionary()


def _joined(spec: Spec, parts: list[Any]) -> Any:
    if isinstance(spec, SparseTensorSpec):
        sparse = tf.SparseTensor(*parts)
        sparse.set_shape(tf.TensorShape(spec.shape))
        return sparse
    if isinstance(spec, RaggedTensorSpec) and spec.ragged_rank > 0:
        ragged = tf.RaggedTensor.from_nested_row_splits(parts[-1], parts[:-1], validate=False)
        ragged._set_shape(spec.shape)
        return ragged
    return parts[0]


def to_tf(elements: Elements) -> Any:
    form, specs = layout_of(elements._last, *(elements._form or ()))
    types = [types_of_parts(spec) for spec in specs]
    signature = tuple(tf.TensorSpec(shape, dtype) for parts in types for dtype, shape in parts)
    source = in_parts(elements, specs)
    if elements not in _tickets:
        _tickets[elements] = _Tickets()
    tickets = _tickets[elements]

    def generate(ticket: Any) -> Iterator[tuple[Any, ...]]:
        return (tuple(components_of(item)) for item in tickets.redeem(int(ticket), source))

    def read(ticket: Any) -> Any:
        return tf.data.Dataset.from_generator(generate, args=[ticket], output_signature=signature)

    def assemble(*tensors: Any) -> Any:
        rest = iter(tensors)
        parts = (list(islice(rest, len(item))) for item in types)
        return fill(form, map(_joined, specs, parts))

    as_written = tf.autograph.experimental.do_not_convert
    dataset = tickets.dataset.flat_map(as_written(read)).map(as_written(assemble))
    # Keras takes infinite for unknown, and a mixture that is called infinite may yet end.
    if (count := elements.cardinality()) < 0:
        return dataset
    return dataset.apply(tf.data.experimental.assert_cardinality(count))
