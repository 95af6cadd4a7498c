"""Small graphs for the cases, and the layers that bury a rewritten node in them."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import headrace as hr
from headrace import Value

Shape = list[int | None]


class Model(NamedTuple):
    graph: hr.Graph
    run: Mapping[str, Any]


def model(function: Callable[..., Value], **inputs: Shape | tuple[str, Shape]) -> Model:
    """Calls `function` on placeholders, each given by a shape (float32) or a dtype and a shape."""
    graph = hr.Graph()
    typed = {name: x if isinstance(x, tuple) else ("float32", x) for name, x in inputs.items()}
    result = function(*(graph.placeholder(name, *kind) for name, kind in typed.items()))
    return Model(graph, {"fetches": [result.name]})


def from_text(text: str, **run: list[str]) -> Model:
    """Fetches the node `out`, unless `run` says what to fetch."""
    return Model(hr.Graph.from_text(f"headrace 1\n{text}"), {"fetches": ["out"], **run})


def pipeline(dataset: hr.data.Dataset) -> Model:
    return Model(dataset.graph, {"fetches": [dataset.graph.outputs[-1].name]})


def complete_feeds(graph: hr.Graph, given: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    """A feed for each placeholder. A given value of lower rank is broadcast; an open size is 3."""
    random = np.random.default_rng(0)
    feeds = {}
    for x in graph.inputs:
        name, shape = x.node.name, [3 if size is None else size for size in x.shape or ()]
        ordinary = (
            random.normal(size=shape) if "float" in x.dtype else random.integers(2, size=shape)
        )
        value = np.asarray(given.get(name, ordinary), x.dtype)
        feeds[name] = value if value.ndim == len(shape) else np.broadcast_to(value, shape).copy()
    if unknown := given.keys() - feeds.keys():
        raise ValueError(f"no placeholder is named {min(unknown)!r}")
    return feeds


def op(name: str, /, *inputs: Any, **attrs: Any) -> Value:
    """`hr.op`, typed for an op with one output."""
    value: Value = hr.op(name, *inputs, **attrs)
    return value


def operands(value: Value, producer: str) -> list[Value]:
    """The inputs of the node that makes `value`, or none if its op is not `producer`."""
    return value.node.inputs if value.node.op == producer else []


def is_constant(value: Value, expected: Any) -> bool:
    return value.constant is not None and np.array_equal(value.constant, expected)


def size(value: Value, axis: int) -> int:
    """A size that the graph fixes."""
    found = None if value.shape is None else value.shape[axis]
    if found is None:
        raise ValueError(f"axis {axis} of {value.name} is open")
    return found


def length(value: Value, axis: int) -> Value:
    """A size, read at run time."""
    return op("GatherV2", op("Shape", value), axis, 0)


def weights(*shape: int, seed: int = 0) -> NDArray[np.float32]:
    """Scaled so that a layer keeps the magnitude of its input."""
    values = np.random.default_rng([seed, *shape]).normal(size=shape)
    return np.asarray(values / np.sqrt(np.prod(shape[:-1])), np.float32)


def dense(x: Value, units: int, seed: int = 0) -> Value:
    return op("BiasAdd", x @ weights(size(x, 1), units, seed=seed), weights(units, seed=seed) / 4)


def head(x: Value) -> Value:
    """Two layers, which saturate on large values and mix small ones with their neighbours."""
    return dense(op("Tanh", dense(x, 8, seed=1)), 3, seed=2)


def classify(x: Value) -> Value:
    return op("Softmax", head(x))


def conv(x: Value, window: int, stride: int = 1, **attrs: Any) -> Value:
    kernel = weights(window, window, size(x, 3), 4)
    return op("Conv2D", x, kernel, strides=[1, stride, stride, 1], **{"padding": "SAME", **attrs})


def pool(kind: str, x: Value, window: int, stride: int, padding: str) -> Value:
    strides = [1, stride, stride, 1]
    return op(kind, x, ksize=[1, window, window, 1], strides=strides, padding=padding)


def row_sum(x: Value) -> Value:
    return op("Sum", x, [1], keep_dims=True)


def row_mean(x: Value) -> Value:
    return op("Mean", x, [1], keep_dims=True)
