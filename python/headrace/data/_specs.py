"""The form of the elements that a tf.data `element_spec` describes."""

from typing import Any

from .._errors import UnimplementedError
from ._forms import components_of, fill

# A sparse or ragged tensor is one component too: a variant, which says itself what it holds.
_COMPONENT_SPECS = {"TensorSpec", "SparseTensorSpec", "RaggedTensorSpec"}


def form_of_spec(element_spec: Any) -> Any:
    specs = components_of(element_spec)
    if kinds := {type(spec).__name__ for spec in specs} - {*_COMPONENT_SPECS, "NoneTensorSpec"}:
        raise UnimplementedError(f"an element cannot hold a {min(kinds).removesuffix('Spec')}")
    leaves = (... if type(spec).__name__ in _COMPONENT_SPECS else None for spec in specs)
    return fill(element_spec, leaves)
