"""Headrace as an ONNX backend: pass this module where one is expected. It needs the onnx package.

import headrace.onnx_backend as backend
outputs = backend.prepare(model, passes="fast").run(inputs)
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from ._errors import UnimplementedError
from ._graph import load
from ._session import Session


def _as_onnx_value(value: Any) -> Any:
    """ONNX has text where we have bytes, and arrays where we have scalars."""
    array = np.asarray(value, dtype=object if isinstance(value, bytes) else None)
    if array.dtype != object:
        return array
    return np.array([item.decode() for item in array.flat], dtype=object).reshape(array.shape)


class PreparedModel(base.BackendRep):
    """A model in a session."""

    def __init__(self, model: onnx.ModelProto, **options: Any) -> None:
        graph = load(model)
        if graph.unsupported_ops:
            raise UnimplementedError(f"Headrace lacks {', '.join(graph.unsupported_ops)}")
        if sequences := [value.name for value in graph.outputs if value.dtype == "variant"]:
            raise UnimplementedError(f"output {sequences[0]!r} is a sequence, and not a tensor")
        self._session = Session(graph, **options)
        self._inputs = [value.name for value in graph.inputs if value.node.op == "Placeholder"]
        self._outputs = [value.name for value in graph.outputs]
        self._result_type = base.namedtupledict("Outputs", self._outputs)

    def run(self, inputs: Any, **kwargs: Any) -> Any:
        """Takes the inputs by name, or in order those without an initializer."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, Sequence) else [inputs]
            if len(values) != len(self._inputs):
                raise TypeError(f"the model takes {len(self._inputs)} inputs, not {len(values)}")
            inputs = dict(zip(self._inputs, values, strict=True))
        results = self._session.run(self._outputs, inputs, **kwargs)
        return self._result_type(*map(_as_onnx_value, results))


class Backend(base.Backend):
    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **options: Any) -> PreparedModel:
        """`options` are those of `Session`, such as `passes`."""
        # ONNX's test runner passes a test's tolerances too.
        own = {name: value for name, value in options.items() if name not in ("rtol", "atol")}
        return PreparedModel(model, device=device.partition(":")[0].lower(), **own)

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **options: Any) -> bool:
        return cls.supports_device(device) and not load(model).unsupported_ops

    @classmethod
    def supports_device(cls, device: str) -> bool:
        """For CPU only, so that a test runner skips its CUDA half; `prepare` takes CUDA too."""
        return device.partition(":")[0] == "CPU"

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Sequence[Any],
        device: str = "CPU",
        outputs_info: Any = None,
        **options: Any,
    ) -> Any:
        feeds = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        helper = onnx.helper
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        version = options.pop("opset_version", onnx.defs.onnx_opset_version())
        opset = helper.make_opsetid("", version)
        graph = helper.make_graph([node], node.op_type, declared, outputs)
        return cls.prepare(helper.make_model(graph, opset_imports=[opset]), device, **options).run(
            feeds
        )


prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
is_compatible = Backend.is_compatible
supports_device = Backend.supports_device
