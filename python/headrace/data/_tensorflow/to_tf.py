"""Turns Elements into a tf.data.Dataset that only passes them on."""

import threading
import weakref
from collections import deque
from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.data.ops.from_generator_op import _GeneratorDataset

from .._elements import Elements
from .._forms import components_of, fill
from .._iterator import ElementIterator
from .._parts import in_parts, types_of_parts
from .._specs import RaggedTensorSpec, SparseTensorSpec, Spec, layout_of
from .from_tf import from_tf

_MOST_UNREAD = 16
_as_written = tf.autograph.experimental.do_not_convert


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


def _tf_spec(spec: Spec) -> Any:
    if isinstance(spec, SparseTensorSpec):
        return tf.SparseTensorSpec(spec.shape, spec.dtype)
    if isinstance(spec, RaggedTensorSpec) and spec.ragged_rank > 0:
        return tf.RaggedTensorSpec(spec.shape, spec.dtype, spec.ragged_rank, spec.row_splits_dtype)
    return tf.TensorSpec(spec.shape, spec.dtype)


def _joined(spec: Spec, parts: list[Any]) -> Any:
    if isinstance(spec, SparseTensorSpec):
        return tf.SparseTensor(*parts)
    if len(parts) > 1:
        return tf.RaggedTensor.from_nested_row_splits(parts[-1], parts[:-1], validate=False)
    return parts[0]


def _on_a_key(function: Callable[[Any], Any]) -> Any:
    return _as_written(lambda key: tf.numpy_function(function, [key], tf.int64))


def to_tf(elements: Elements, spread: Callable[[Elements], Any]) -> Any:
    form, specs = layout_of(elements._last, *(elements._form or ()))
    types = [types_of_parts(spec) for spec in specs]
    flat_types = [item for parts in types for item in parts]
    signature = tf.nest.map_structure(
        lambda spec: spec or tf.type_spec_from_value(None), fill(form, map(_tf_spec, specs))
    )
    if elements not in _tickets:
        _tickets[elements] = _Tickets()
    tickets, source = _tickets[elements], spread(in_parts(elements, specs))
    iterators: dict[int, ElementIterator] = {}

    def start(ticket: Any) -> Any:
        iterator = tickets.redeem(int(ticket), source)
        iterators[id(iterator)] = iterator
        return np.int64(id(iterator))

    def advance(key: Any) -> list[Any]:
        return components_of(next(iterators[int(key)]))

    def finish(key: Any) -> Any:
        iterators.pop(int(key)).close()
        return key

    def next_element(key: Any) -> Any:
        tensors = tf.numpy_function(advance, [key], [item.dtype for item in flat_types])
        for tensor, item in zip(tensors, flat_types, strict=True):
            tensor.set_shape(item.shape)
        rest = iter(tensors)
        return fill(form, map(_joined, specs, (list(islice(rest, len(x))) for x in types)))

    def read(ticket: Any) -> Any:
        # What `from_generator` is made of. That itself costs several times as much an element.
        return _GeneratorDataset(
            ticket, _on_a_key(start), _as_written(next_element), _on_a_key(finish), signature
        )

    dataset = tickets.dataset.flat_map(_as_written(read))
    # Keras takes infinite for unknown, and a mixture that is called infinite may yet end.
    if (count := source.cardinality()) < 0:
        return dataset
    return dataset.apply(tf.data.experimental.assert_cardinality(count))
