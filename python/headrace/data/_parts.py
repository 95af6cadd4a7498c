"""Taking sparse and ragged components apart, so that they leave a pipeline as they are."""

from collections.abc import Sequence

from .._errors import UnimplementedError
from .._nodes import Value, op
from .._ops import TensorSpec
from ._building import Type
from ._dataset import Dataset
from ._elements import Elements
from ._specs import RaggedTensorSpec, SparseTensorSpec, Spec


def types_of_parts(spec: Spec) -> list[Type]:
    """Indices, values and the dense shape; or the row splits and then the values; or just one."""
    shape = None if spec.shape is None else tuple(spec.shape)
    if isinstance(spec, SparseTensorSpec):
        rank = None if shape is None else len(shape)
        return [Type("int64", (None, rank)), Type(spec.dtype, (None,)), Type("int64", (rank,))]
    if isinstance(spec, RaggedTensorSpec) and spec.ragged_rank > 0:
        values = Type(spec.dtype, None if shape is None else (None, *shape[spec.ragged_rank + 1 :]))
        return [Type(spec.row_splits_dtype, (None,))] * spec.ragged_rank + [values]
    if spec.dtype == "variant":
        raise UnimplementedError(
            "a graph does not say what its sparse or ragged components hold: use from_tf"
        )
    return [Type(spec.dtype, shape)]


def _parts_of(component: Value, spec: Spec) -> list[Value]:
    if isinstance(spec, SparseTensorSpec):
        return list(op("DeserializeSparse", component, dtype=spec.dtype))
    if isinstance(spec, RaggedTensorSpec):
        parts = op(
            "RaggedTensorFromVariant",
            component,
            input_ragged_rank=-1,
            output_ragged_rank=spec.ragged_rank,
            Tvalues=spec.dtype,
            Tsplits=spec.row_splits_dtype,
        )
        return parts if isinstance(parts, list) else [parts]
    return [component]


def in_parts(elements: Elements, specs: Sequence[Spec]) -> Elements:
    """The same pipeline, with the same orders and caches, whose components are all dense."""
    if all(isinstance(spec, TensorSpec) for spec in specs):
        return elements
    graph, handle = elements._in_a_copy()
    types = [
        types_of_parts(spec)[0] if isinstance(spec, TensorSpec) else Type("variant", None)
        for spec in specs
    ]
    parts = Dataset(handle, (...,) * len(specs), types).map(
        lambda *components: [
            part for pair in zip(components, specs, strict=True) for part in _parts_of(*pair)
        ]
    )
    arguments = elements._feeds, elements._passes, (parts._form,), elements._lineage
    return Elements(graph, parts._handle.name, *arguments)
