"""Reading the state of shuffles and caches that lives inside TensorFlow, without changing it.

A serialized pipeline names that state by resource handles. A stage that is made with such a handle
shares the state, so a small one of our own can look at it.
"""

import os
import re
import weakref
from typing import Any

from ..._errors import UnimplementedError
from ..._nodes import Node
from .._history import History, Seeds
from .._stages import draws_orders, is_unseeded, reshuffles
from .module import ancestors, as_numpy, no_elements, stand_in, tensorflow

_SAMPLES_KEY = b"epoch_num_random_samples"
_SAMPLES_PER_ORDER = 2
_ROWS_PER_BLOCK = 1024

_histories: weakref.WeakValueDictionary[str, History] = weakref.WeakValueDictionary()
# Each history lasts as long as the tf.data objects that could lead to it again.
_anchors: weakref.WeakKeyDictionary[Any, list[History]] = weakref.WeakKeyDictionary()


def _handle_of(stage: Node) -> Any:
    tf = tensorflow()
    attr = tf.compat.v1.AttrValue.FromString(stage.inputs[-1].node.attrs["value"])
    return tf.io.parse_tensor(attr.tensor.SerializeToString(), tf.resource)


def _plain(variant: Any, spec: Any) -> Any:
    """A dataset that TensorFlow runs as it is, on the caller's thread."""
    tf = tensorflow()
    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.apply_default_optimizations = False
    return tf.data.experimental.from_variant(variant, spec).with_options(options)


def _shuffle_sharing(stage: Node) -> Any:
    return tensorflow().raw_ops.ShuffleDatasetV3(
        input_dataset=no_elements(),
        buffer_size=1,
        seed=0,
        seed2=0,
        seed_generator=_handle_of(stage),
        output_types=["int64"],
        output_shapes=[[]],
    )


class _ShuffleProbe:
    """The saved state of a new iterator that shares a stage's generator."""

    def __init__(self, stage: Node) -> None:
        tf = tensorflow()
        self._iterator = iter(_plain(_shuffle_sharing(stage), tf.TensorSpec([], tf.int64)))
        resource = self._iterator._iterator_resource
        self._parts = list(tf.raw_ops.SerializeIterator(resource_handle=resource))
        self._states = [self._decoded(part) for part in self._parts]
        places = [i for i, state in enumerate(self._states) if _SAMPLES_KEY in state.metadata]
        if not places:
            raise UnimplementedError("this TensorFlow hides the state of a shuffle")
        self._place = places[0]
        state = self._states[self._place]
        keys = state.metadata.split(b"@@")[1:]
        values = tf.raw_ops.UncompressElement(
            compressed=tf.io.parse_tensor(state.tensors[0].SerializeToString(), tf.variant),
            output_types=[tf.int64] * len(keys),
            output_shapes=[[]] * len(keys),
        )
        self.values = dict(zip(keys, values, strict=True))

    @staticmethod
    def _decoded(part: Any) -> Any:
        whole = tensorflow().make_tensor_proto(0)
        state = whole.variant_val.add()
        encoded = (
            type(whole).FromString(tensorflow().io.serialize_tensor(part).numpy()).tensor_content
        )
        # The message follows its length, whose last byte has its high bit clear.
        state.ParseFromString(encoded[next(i for i, x in enumerate(encoded) if x < 0x80) + 1 :])
        return state

    def restore(self) -> None:
        """Hands `values` back, which also sets the generator's position."""
        tf = tensorflow()
        state = self._states[self._place]
        del state.tensors[:]
        state.tensors.extend(map(tf.make_tensor_proto, self.values.values()))
        whole = type(state.tensors[0])(dtype=tf.variant.as_datatype_enum, variant_val=[state])
        self._parts[self._place] = tf.io.parse_tensor(whole.SerializeToString(), tf.variant)
        tf.raw_ops.DeserializeIterator(
            resource_handle=self._iterator._iterator_resource, serialized=tf.stack(self._parts)
        )


def _chosen_seeds(stage: Node) -> Seeds:
    """The seeds that TensorFlow picked for a shuffle that states none."""
    if not reshuffles(stage):
        values = _ShuffleProbe(stage).values
        return int(values[b"seed"]), int(values[b"seed2"])
    # Here an iterator has only the seeds of its own epoch, but the dataset's description has these.
    found = re.search(r"Op\(1, (-?\d+), (-?\d+)", repr(_shuffle_sharing(stage)))
    if not found:
        raise UnimplementedError("this TensorFlow hides the order of a shuffle: give it a seed")
    return int(found[1]), int(found[2])


def _orders_drawn(stage: Node) -> int:
    """The probe draws an order itself, so that is taken back."""
    probe = _ShuffleProbe(stage)
    probe.values[_SAMPLES_KEY] -= _SAMPLES_PER_ORDER
    probe.restore()
    return int(probe.values[_SAMPLES_KEY]) // _SAMPLES_PER_ORDER


class _TensorFlowCache(History):
    """TensorFlow may fill its cache at any time, and its elements are then ours too."""

    def __init__(self, stage: Node) -> None:
        super().__init__()
        self._handle = _handle_of(stage)
        self._types = {name: stage.attrs[name] for name in ("output_types", "output_shapes")}
        self._process = os.getpid()
        self._has_copied = False

    def refresh(self) -> None:
        # TensorFlow cannot be relied on after a fork.
        if not self.native.is_filled and self._process == os.getpid():
            self.copy_if_filled()

    def copy_if_filled(self) -> None:
        if self._has_copied:
            return
        tf = tensorflow()
        # An input that just ended would fill an empty cache with nothing, so this one fails.
        failing = stand_in(self._types, cardinality=1)
        cache = tf.raw_ops.CacheDatasetV2(
            input_dataset=failing, filename="", cache=self._handle, **self._types
        )
        specs = tuple(map(tf.TensorSpec, self._types["output_shapes"], self._types["output_types"]))
        rows = _ROWS_PER_BLOCK if all(spec.shape.is_fully_defined() for spec in specs) else 1
        try:
            self.native.fill(map(as_numpy, block) for block in _plain(cache, specs).batch(rows))
        except tf.errors.FailedPreconditionError:
            return
        self._has_copied = True


def _history_of(key: str, stage: Node) -> History:
    history = _histories.get(key)
    if not draws_orders(stage):
        cache = history if isinstance(history, _TensorFlowCache) else _TensorFlowCache(stage)
        cache.copy_if_filled()
        return cache
    history = history or History(_chosen_seeds(stage) if is_unseeded(stage) else None)
    if reshuffles(stage):
        history.native.orders_drawn = max(history.native.orders_drawn, _orders_drawn(stage))
    return history


def shared_histories(dataset: Any, stages: dict[str, Node]) -> dict[str, History]:
    """For those of the stages, in `dataset`'s serialized form, whose state TensorFlow holds."""
    histories = {
        key: _history_of(key, stage)
        for key, stage in stages.items()
        if stage.inputs[-1].dtype == "resource"
    }
    _histories.update(histories)
    orders = [item for key, item in histories.items() if draws_orders(stages[key])]
    for item in ancestors(dataset):
        # A cache is large, so a source that outlives it must not keep it.
        keeps_caches = item is dataset or "Cache" in type(item).__name__
        _anchors[item] = list(histories.values()) if keeps_caches else orders
    return histories
