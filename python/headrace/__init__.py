"""Headrace runs and optimizes TensorFlow graphs and tf.data pipelines."""

from . import _preload  # noqa: F401  # isort: skip
from . import _native, data
from ._errors import (
    CancelledError,
    Error,
    FailedPreconditionError,
    InternalError,
    InvalidArgumentError,
    IoError,
    NotFoundError,
    OutOfRangeError,
    ResourceExhaustedError,
    UnimplementedError,
)
from ._graph import Graph, PassStats, load, optimize
from ._nodes import Node, Value, op
from ._session import Session

__version__: str = _native.version

__all__ = [
    "CancelledError",
    "Error",
    "FailedPreconditionError",
    "Graph",
    "InternalError",
    "InvalidArgumentError",
    "IoError",
    "Node",
    "NotFoundError",
    "OutOfRangeError",
    "PassStats",
    "ResourceExhaustedError",
    "Session",
    "UnimplementedError",
    "Value",
    "data",
    "load",
    "op",
    "optimize",
]
