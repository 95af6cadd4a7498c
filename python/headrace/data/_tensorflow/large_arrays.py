"""Leaves large arrays out of a serialized pipeline, so that they can be shared.

TensorFlow can only serialize all of a dataset. So each stage after such an array gets a twin, which
is made by the same op from a stand-in.
"""

import inspect
import weakref
from typing import Any

from .definition import Definition, become, declare
from .module import ancestors, captures_of, may_be_random, stand_in, tensorflow

_LEAST_SHARED_BYTES = 32 << 20
_BYTES_PER_STRING = 32
_FIRST_MARK = 0x4852 << 32  # a size that tells a stand-in from a real tensor or dataset

_SOURCES = {"_TensorDataset": "TensorDataset", "_TensorSliceDataset": "TensorSliceDataset"}
#: By tf.data's class. Each input of the op is an attribute of the stage, with an underscore.
_STAGES = {
    "CacheDataset": "CacheDatasetV2",
    "_BatchDataset": "BatchDatasetV2",
    "_ConcatenateDataset": "ConcatenateDataset",
    "_FilterDataset": "FilterDataset",
    "_FlatMapDataset": "FlatMapDataset",
    "_IgnoreErrorsDataset": "IgnoreErrorsDataset",
    "_InterleaveDataset": "InterleaveDataset",
    "_MapDataset": "MapDataset",
    "_OptionsDataset": "OptionsDataset",
    "_PaddedBatchDataset": "PaddedBatchDatasetV2",
    "_ParallelBatchDataset": "ParallelBatchDataset",
    "_ParallelInterleaveDataset": "ParallelInterleaveDatasetV4",
    "_ParallelMapDataset": "ParallelMapDatasetV2",
    "_PrefetchDataset": "PrefetchDataset",
    "_RepeatDataset": "RepeatDataset",
    "_ShardDataset": "ShardDataset",
    "_ShuffleDataset": "ShuffleDatasetV3",
    "_SkipDataset": "SkipDataset",
    "_TakeDataset": "TakeDataset",
    "_UnbatchDataset": "UnbatchDataset",
    "_WindowDataset": "WindowDataset",
    "_ZipDataset": "ZipDataset",
    "_DirectedInterleaveDataset": "DirectedInterleaveDataset",
}

# A stage keeps its twin, and so its orders and its cache, from one call to the next.
_twins: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()


def _is_large(*tensors: Any) -> bool:
    tf = tensorflow()
    if any(tensor.dtype in (tf.variant, tf.resource) for tensor in tensors):
        return False
    sizes = (
        tensor.shape.num_elements()
        * (_BYTES_PER_STRING if tensor.dtype == tf.string else tensor.dtype.size)
        for tensor in tensors
    )
    return bool(sum(sizes) >= _LEAST_SHARED_BYTES)


def _has_large_arrays(stage: Any) -> bool:
    if type(stage).__name__ in _SOURCES:
        return _is_large(*stage._tensors)
    return any(map(_is_large, captures_of(stage)))


def _mark_of(item: Any) -> int:
    return _FIRST_MARK + id(item) // 16


def _special_inputs(stage: Any, inputs: list[Any]) -> dict[str, Any]:
    tf, kind = tensorflow(), type(stage).__name__
    given = {
        **stage._flat_structure,
        "input_dataset": inputs[0],
        "selector_input_dataset": inputs[0],
        "another_dataset": inputs[-1],
        "input_datasets": inputs,
        "data_input_datasets": inputs[1:],
        "other_arguments": [
            tf.zeros([0, _mark_of(tensor)], tensor.dtype) if _is_large(tensor) else tensor
            for tensor in captures_of(stage)
        ],
        "cache": tf.raw_ops.DummyMemoryCache(),
        "seed_generator": tf.raw_ops.DummySeedGenerator(),
    }
    for wrapper in stage._functions():
        given["f"] = given["predicate"] = wrapper.function
    if kind == "_OptionsDataset":
        given["serialized_options"] = stage.options()._to_proto().SerializeToString()
    if kind == "_PaddedBatchDataset":
        flatten = tensorflow("python.data.util.nest").flatten
        given["padded_shapes"] = [tf.constant(x, tf.int64) for x in flatten(stage._padded_shapes)]
        given["padding_values"] = flatten(stage._padding_values)
    return given


def _twin_of(stage: Any, inputs: list[Any]) -> Any:
    if type(stage).__name__ in _SOURCES:
        return stand_in(stage._flat_structure, cardinality=_mark_of(stage))
    if type(stage).__name__ not in _STAGES:  # it only changes how Python sees the elements
        return inputs[0]
    op = getattr(tensorflow().raw_ops, _STAGES[type(stage).__name__])
    own = {name.removeprefix("_"): value for name, value in vars(stage).items()}
    known = own | _special_inputs(stage, inputs)
    names = inspect.signature(op).parameters.keys() - {"name"}
    return op(**{name: known[name] for name in names if name in known})


def _can_have_twin(stage: Any) -> bool:
    """Not if it has random state that TensorFlow may use for the other part of a split."""
    if type(stage).__name__ == "CacheDataset":
        return not may_be_random(stage)
    if type(stage).__name__ == "_ShuffleDataset" and not stage._reshuffle_each_iteration:
        return bool(stage._seed != 0 or stage._seed2 != 0)
    is_view = any(stage._variant_tensor is item._variant_tensor for item in stage._inputs())
    return is_view or type(stage).__name__ in _STAGES | _SOURCES


def without_large_arrays(dataset: Any) -> Any:
    """A dataset that serializes to the same stages. None if it has no such arrays, or no twin."""
    variants: dict[int, Any] = {}
    for stage in ancestors(dataset):
        if not _has_large_arrays(stage) and not any(
            id(item) in variants for item in stage._inputs()
        ):
            continue
        if not _can_have_twin(stage):
            return None
        if stage not in _twins:
            inputs = [variants.get(id(item), item._variant_tensor) for item in stage._inputs()]
            _twins[stage] = _twin_of(stage, inputs)
        variants[id(stage)] = _twins[stage]
    if not variants:
        return None
    return tensorflow().data.experimental.from_variant(variants[id(dataset)], dataset.element_spec)


def replace_stand_ins(definition: Definition, dataset: Any) -> dict[str, Any]:
    """Puts placeholders where the arrays belong, and returns those by their names."""
    tf, nodes, arrays = tensorflow(), definition.nodes, {}
    stages = ancestors(dataset)
    marked = {_mark_of(item): item for stage in stages for item in (stage, *captures_of(stage))}

    def hold(node: Any, tensor: Any) -> str:
        become(node, "Placeholder")
        node.attr["dtype"].type = tensor.dtype.as_datatype_enum
        node.attr["shape"].shape.CopyFrom(tensor.shape.as_proto())
        arrays[node.name] = tensor._numpy()
        return str(node.name)

    for node in list(nodes.values()):
        dims = (
            [dim.size for dim in node.attr["value"].tensor.tensor_shape.dim]
            if node.op == "Const"
            else []
        )
        if len(dims) == 2 and dims[0] == 0 and dims[1] in marked:
            hold(node, marked[dims[1]])
        if node.op != "AssertCardinalityDataset":
            continue
        stage = marked.get(int(tf.make_ndarray(nodes[node.input[1]].attr["value"].tensor)))
        if stage is not None:
            names = [
                hold(definition.proto.node.add(name=f"{node.name}/{index}"), tensor)
                for index, tensor in enumerate(stage._tensors)
            ]
            become(node, _SOURCES[type(stage).__name__], names)
            dtypes = [dtype.as_datatype_enum for dtype in stage._flat_types]
            declare(node, dtypes, [shape.as_proto() for shape in stage._flat_shapes])
            node.attr["Toutput_types"].list.type.extend(dtypes)
    return arrays
