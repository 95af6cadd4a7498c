"""TensorFlow itself, empty datasets, and the tf.data objects that lead to a dataset."""

import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any


def tensorflow(name: str = "") -> Any:
    """There is a dataset, so it has been imported."""
    return sys.modules[f"tensorflow.{name}" if name else "tensorflow"]


def as_numpy(tensor: Any) -> Any:
    """Sparse and ragged tensors, which NumPy cannot hold, are handed over serialized."""
    is_variant = tensor.dtype == "variant"
    return (tensorflow().io.serialize_tensor(tensor) if is_variant else tensor).numpy()


def no_elements() -> Any:
    """The variant of an empty dataset."""
    ops = tensorflow().raw_ops
    return ops.RangeDataset(start=0, stop=0, step=1, output_types=["int64"], output_shapes=[[]])


def stand_in(structure: Mapping[str, Any], cardinality: int) -> Any:
    """The variant of an empty dataset that claims so many elements, of these types and shapes."""
    return tensorflow().raw_ops.AssertCardinalityDataset(
        input_dataset=no_elements(), cardinality=cardinality, **structure
    )


def ancestors(dataset: Any) -> list[Any]:
    """The dataset and all that it reads, inputs first."""
    ordered, seen = [], {id(dataset)}
    pending: list[tuple[Any, Iterator[Any]]] = [(dataset, iter(dataset._inputs()))]
    while pending:
        other = next((item for item in pending[-1][1] if id(item) not in seen), None)
        if other is None:
            ordered.append(pending.pop()[0])
        else:
            seen.add(id(other))
            pending.append((other, iter(other._inputs())))
    return ordered


def captures_of(stage: Any) -> list[Any]:
    return [tensor for item in stage._functions() for tensor in item.function.captured_inputs]


def may_be_random(dataset: Any) -> bool:
    return any(
        re.search("Shuffle|Random|Variant", type(stage).__name__)
        or any(item.function.function_def.signature.is_stateful for item in stage._functions())
        for stage in ancestors(dataset)
    )
