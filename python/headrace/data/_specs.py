"""The `element_spec` of a pipeline, ours or tf.data's."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from .._errors import UnimplementedError
from .._nodes import Node
from .._ops import TensorSpec
from ._forms import components_of, fill

# A sparse or ragged tensor is one component too: a variant, which says itself what it holds.
_COMPONENT_SPECS = {"TensorSpec", "SparseTensorSpec", "RaggedTensorSpec"}


class SparseTensorSpec(NamedTuple):
    """The dtype and the dense shape of a component that is sparse inside its pipeline."""

    dtype: str
    shape: tuple[int | None, ...] | None


class RaggedTensorSpec(NamedTuple):
    """The dtype and shape of a component whose rows differ in length, along `ragged_rank` axes."""

    dtype: str
    shape: tuple[int | None, ...] | None
    ragged_rank: int
    row_splits_dtype: str


Spec = TensorSpec | SparseTensorSpec | RaggedTensorSpec


def _own_spec(spec: Any) -> Spec:
    dtype, shape = spec.dtype.name, None if spec.shape.rank is None else tuple(spec.shape.as_list())
    if type(spec).__name__ == "RaggedTensorSpec":
        return RaggedTensorSpec(dtype, shape, spec.ragged_rank, spec.row_splits_dtype.name)
    is_sparse = type(spec).__name__ == "SparseTensorSpec"
    return SparseTensorSpec(dtype, shape) if is_sparse else TensorSpec(dtype, shape)


def form_and_specs(element_spec: Any) -> tuple[Any, list[Spec]]:
    """What a tf.data `element_spec` describes: the form, and each of its components."""
    specs = components_of(element_spec)
    if kinds := {type(spec).__name__ for spec in specs} - {*_COMPONENT_SPECS, "NoneTensorSpec"}:
        raise UnimplementedError(f"an element cannot hold {min(kinds).removesuffix('Spec')} values")
    own = [_own_spec(spec) if type(spec).__name__ in _COMPONENT_SPECS else None for spec in specs]
    form = fill(element_spec, (None if spec is None else ... for spec in own))
    return form, [spec for spec in own if spec is not None]


def _declared_specs(last: Node) -> list[Spec]:
    """A node that declares nothing, such as a shard of ours, has the elements of its input."""
    node = last
    while "output_shapes" not in (attrs := node.attrs) or "Dataset" not in node.op:
        if not node.inputs or node.op not in ("_Retval", "Identity", "ShardDataset"):
            raise UnimplementedError(f"node '{node.name}' does not declare what its elements are")
        node = node.inputs[0].node
    dtypes = attrs.get("output_types", attrs.get("Toutput_types", ()))
    return list(map(TensorSpec, dtypes, attrs["output_shapes"]))


def layout_of(last: Node, *known: Any) -> tuple[Any, Sequence[Spec]]:
    """The form and the specs. `known` has neither, the form, or both, and the graph the rest."""
    specs = known[1] if len(known) > 1 else _declared_specs(last)
    flat = ... if len(specs) == 1 else (...,) * len(specs)
    return known[0] if known else flat, specs


def element_spec_of(last: Node, *known: Any) -> Any:
    return fill(*layout_of(last, *known))
