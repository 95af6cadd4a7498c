"""Small models from text, and ONNX Runtime as the oracle."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import pytest

import headrace as hr

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
onnxruntime.set_default_logger_severity(4)


def model_of(text, opset=18, **initializers):
    """`text` is a graph and its functions in ONNX's own syntax."""
    opsets = f'"" : {opset}, "local" : 1, "com.example" : 1'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{opsets}]>\n{text}")
    for name, value in initializers.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    return model


def oracle(model):
    """A session of ONNX Runtime without its optimizations, for a model, its bytes or its path."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source, options)


def exported(graph, passes="default"):
    model = onnx.load_from_string(hr.optimize(graph, passes).to_onnx())
    onnx.checker.check_model(model, full_check=True)
    return model


def assert_close(got, wanted, rtol=1e-4, atol=1e-5):
    for ours, theirs in zip(got, wanted, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol, atol, strict=True)


def assert_as_oracle(model, *feed_sets, **tolerances):
    """With each preset, in one session for all feeds, and after export."""
    graph = hr.load(model)
    outputs = [value.name for value in graph.outputs]
    wanted = [oracle(model).run(None, feeds) for feeds in feed_sets]
    for passes in ("none", "default", "fast"):
        session, elsewhere = hr.Session(graph, passes), oracle(exported(graph, passes))
        for feeds, expected in zip(feed_sets, wanted, strict=True):
            assert_close(session.run(outputs, feeds), expected, **tolerances)
            assert_close(elsewhere.run(None, feeds), expected, **tolerances)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def ops_in(model):
    return [node.op_type for node in model.graph.node]
