"""Headrace runs and optimizes ONNX models, TensorFlow graphs and tf.data pipelines."""

from ._preload import kernels  # isort: skip
from . import _native, data
from ._errors import (
    CancelledError,
    DeadlineExceededError,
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
from ._graph import Graph, PassStats, Signature, load, optimize
from ._inspection import explain, profile, trace
from ._native import DeviceTensor, to_device
from ._nodes import Node, Value, op
from ._ops import Op, TensorSpec, composite, numpy_op
from ._passes import Rewriter, cmake_dir, graph_pass, load_plugin, pattern
from ._rules import rule
from ._session import Session
from ._workbench import check, compare, prove, sweep

__version__: str = _native.version

__all__ = [
    "CancelledError",
    "DeadlineExceededError",
    "DeviceTensor",
    "Error",
    "FailedPreconditionError",
    "Graph",
    "InternalError",
    "InvalidArgumentError",
    "IoError",
    "Node",
    "NotFoundError",
    "Op",
    "OutOfRangeError",
    "PassStats",
    "ResourceExhaustedError",
    "Rewriter",
    "Session",
    "Signature",
    "TensorSpec",
    "UnimplementedError",
    "Value",
    "check",
    "cmake_dir",
    "compare",
    "composite",
    "data",
    "explain",
    "graph_pass",
    "kernels",
    "load",
    "load_plugin",
    "numpy_op",
    "op",
    "optimize",
    "pattern",
    "profile",
    "prove",
    "rule",
    "sweep",
    "to_device",
    "trace",
]
