"""A model on each runtime, behind its cheapest call.

A runtime is imported only when it is asked for, so that a process can hold just one.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .rows import Feeds

Run = Callable[[Feeds], list[Any]]

HEADRACE, ONNX_RUNTIME, OPENVINO = "Headrace", "ONNX Runtime", "OpenVINO"
MODULES = {HEADRACE: "headrace", ONNX_RUNTIME: "onnxruntime", OPENVINO: "openvino"}
CORES = len(os.sched_getaffinity(0))


def on_headrace(model: Path, threads: int, passes: str = "fast") -> Run:
    import headrace as hr

    graph = hr.load(model)
    outputs = [value.name for value in graph.outputs]
    session = hr.Session(graph, passes, inter_op_threads=threads, intra_op_threads=threads)
    callables: dict[tuple[str, ...], Callable[..., list[Any]]] = {}

    def run(feeds: Feeds) -> list[Any]:
        names = tuple(feeds)
        if names not in callables:
            callables[names] = session.make_callable(outputs, list(names))
        return callables[names](*feeds.values())

    return run


def on_onnx_runtime(model: Path, threads: int) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    return lambda feeds: session.run(None, feeds)


def on_openvino(model: Path, threads: int) -> Run:
    import openvino

    # Left to itself it computes in bfloat16 where it can, and stores a KV cache in bytes.
    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "KV_CACHE_PRECISION": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
    }
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    return lambda feeds: list(request.infer(feeds, share_inputs=True, share_outputs=True).values())


LOADERS: dict[str, Callable[[Path, int], Run]] = {
    HEADRACE: on_headrace,
    ONNX_RUNTIME: on_onnx_runtime,
    OPENVINO: on_openvino,
}
