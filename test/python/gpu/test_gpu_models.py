"""Tiny forms of the race's models, on a GPU where there is one and on the stand-in."""

import pytest

PREAMBLE = """
import ctypes, os
from bench.gpu_race.headrace_side import headrace_side
from bench.gpu_race.rows import ModelSettings
from bench.seeded_models.numpy_layers import check_outputs

settings = ModelSettings({precision!r}, tokens=5, is_tiny=True)
[model] = [model for model in settings.models() if {name!r} in model.name]
problem = settings.problem(model, batch=2)
side = headrace_side(problem, "cuda")
RUNS_TO_REPLAY = 4
"""

each_model = pytest.mark.parametrize("name", ["encoder", "decoder", "ResNet", "MobileNet"])
each_precision = pytest.mark.parametrize("precision", ["float32", "tf32"])


@each_model
@each_precision
def test_a_model_gives_the_cpus_results(python, name, precision):
    python(
        "-c",
        PREAMBLE.format(name=name, precision=precision)
        + """
on_cpu = headrace_side(problem, "cpu").results()
for _ in range(RUNS_TO_REPLAY):
    check_outputs(on_cpu, 1e-5 if problem.precision == "float32" else 1e-2, side.results())
""",
    )


@each_model
@each_precision
@pytest.mark.parametrize("python", ["emulated"], indirect=True)
def test_a_model_is_replayed_and_copies_nothing_to_the_host(python, name, precision):
    python(
        "-c",
        PREAMBLE.format(name=name, precision=precision)
        + """
class Controls(ctypes.Structure):  # the start of test/cuda/emulator/controls.h
    names = ["launches", "graph_launches", "synchronizations", "downloaded_bytes"]
    _fields_ = [(name, ctypes.c_long) for name in names]

find_controls = ctypes.CDLL(os.environ["HEADRACE_CUDA_MODULE"]).headrace_emulated_gpu
find_controls.restype = ctypes.POINTER(Controls)
controls = find_controls().contents
for _ in range(RUNS_TO_REPLAY):
    outputs = side.step()
assert controls.downloaded_bytes == 0, f"{controls.downloaded_bytes} bytes went to the host"
assert controls.graph_launches > 0
fetched_bytes = sum(output.numpy().nbytes for output in outputs)
assert controls.downloaded_bytes == fetched_bytes
""",
    )
