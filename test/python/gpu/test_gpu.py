"""Each test runs on a GPU, where there is one, and on the stand-in for one that the build makes."""

import json
from importlib.util import find_spec

import pytest

PREAMBLE = """
import numpy as np, pytest, headrace as hr
graph = hr.Graph()
x = graph.placeholder("x", "float32", [None, 3])
y = hr.op("Floor", x * 2 + 1)
session = hr.Session(graph, device="cuda")
values = np.arange(6, dtype=np.float32).reshape(2, 3) / 4
wanted = np.floor(values * 2 + 1)

class Foreign:
    '''Another library's tensor, which is known only by the protocol.'''
    def __init__(self, tensor):
        self.__dlpack_device__ = tensor.__dlpack_device__
        self.tensor, self.streams = tensor, []
    def __dlpack__(self, stream=None):
        self.streams.append(stream)
        return self.tensor.__dlpack__(stream=stream)
"""


def test_tensors_go_in_and_out_through_dlpack(python):
    python(
        "-c",
        PREAMBLE
        + """
np.testing.assert_array_equal(session.run(y, {x: values}), wanted)
foreign = Foreign(hr.to_device(values))
result = session.run(y, {x: foreign}, on_device=True)
assert foreign.streams == [1]
assert (result.shape, result.dtype, result.__dlpack_device__()[0]) == ((2, 3), "float32", 2)
np.testing.assert_array_equal(hr.to_device(Foreign(result)).numpy(), wanted)
[again] = session.make_callable([y], [x], on_device=True)(result)
np.testing.assert_array_equal(again.numpy(), wanted * 2 + 1)
np.testing.assert_array_equal(hr.Session(graph).run(y, {x: foreign}), wanted)
halves = hr.to_device(values.astype(np.float16))
half = graph.placeholder("half", "float16")
np.testing.assert_array_equal(session.run(half * 2, {half: halves}), values * 2)
for dtype in ["bool", "int8", "uint64", "float16", "complex128"]:
    for array in [values.astype(dtype), np.zeros((0, 2), dtype)]:
        back = hr.to_device(Foreign(hr.to_device(array))).numpy()
        np.testing.assert_array_equal(back, array, strict=True)
""",
    )


def test_a_device_tensor_answers_by_its_values(python):
    python(
        "-c",
        PREAMBLE
        + """
assert not hr.to_device(np.array(False)) and hr.to_device(np.array([3]))
token = hr.to_device(np.array(7))
assert token == 7 and token != 8 and not token != 7 and token == hr.to_device(np.array(7))
assert {token: 1}[token] == 1
np.testing.assert_array_equal(np.asarray(hr.to_device(values)), values, strict=True)
assert np.asarray(hr.to_device(values), np.float64).dtype == np.float64
with pytest.raises(ValueError, match="ambiguous"):
    bool(hr.to_device(values))
with pytest.raises(ValueError, match="must be copied"):
    np.asarray(token, copy=False)
""",
    )


def test_dlpack_versions_and_streams_are_negotiated(python):
    python(
        "-c",
        PREAMBLE
        + """
class ReadOnly(Foreign):
    def __dlpack__(self, stream=None, max_version=None):
        if max_version is None:
            raise BufferError("read-only tensors need version 1")
        self.streams.append(stream)
        return self.tensor.__dlpack__(max_version=max_version)

foreign = ReadOnly(hr.to_device(values))
np.testing.assert_array_equal(session.run(y, {x: foreign}), wanted)
# A third library's stream must wait for the producer, of whose work we know nothing.
hr.to_device(hr.to_device(foreign)).__dlpack__(stream=77, max_version=(1, 0))
assert foreign.streams == [1, 1, 77]

foreign.tensor = values  # on the host, whatever __dlpack_device__ says
with pytest.raises(hr.InvalidArgumentError, match="did not give a tensor on a GPU"):
    session.run(y, {x: foreign})
""",
    )


def test_an_op_with_more_operands_than_a_kernel_takes_still_runs(python):
    python(
        "-c",
        PREAMBLE
        + """
total = hr.op("AddN", *[x] * 600)
unfused = hr.Session(graph, "none", device="cuda")
np.testing.assert_array_equal(unfused.run(total, {x: values}), values * 600)
""",
    )


@pytest.mark.parametrize("python", ["gpu"], indirect=True)
@pytest.mark.skipif(find_spec("torch") is None, reason="it needs PyTorch")
def test_pytorch_shares_tensors_while_its_work_is_queued(python):
    python(
        "-c",
        PREAMBLE
        + """
import torch
step = session.make_callable([y], [x], on_device=True)
given = torch.from_numpy(values).cuda()
assert torch.from_dlpack(hr.to_device(given)).data_ptr() == given.data_ptr()
with pytest.raises(hr.InvalidArgumentError, match="contiguous"):
    step(torch.zeros(3, 2, device="cuda").T)

def keep_busy():
    torch.cuda._sleep(20_000_000)  # cycles

for stream in [torch.cuda.default_stream(), torch.cuda.Stream()]:
    for shift in range(3):
        with torch.cuda.stream(stream):
            keep_busy()
            [result] = step(given + shift)
        np.testing.assert_array_equal(result.numpy(), wanted + 2 * shift)

# The next run is given the memory of a result that PyTorch has yet to read.
zeros = hr.to_device(np.zeros_like(values))
for _ in range(3):
    shared = torch.from_dlpack(step(given)[0])
    keep_busy()
    late = shared.clone()
    del shared
    step(zeros)
    np.testing.assert_array_equal(late.cpu().numpy(), wanted)
""",
    )


@pytest.mark.parametrize("python", ["gpu"], indirect=True)
@pytest.mark.skipif(find_spec("jax") is None, reason="it needs JAX")
def test_jax_shares_tensors(python):
    python(
        "-c",
        PREAMBLE
        + """
import os
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
import jax
given = jax.device_put(values, jax.devices("cuda")[0])
shared = jax.numpy.from_dlpack(session.run(y, {x: given + 1}, on_device=True))
assert shared.devices() == given.devices()
np.testing.assert_array_equal(np.asarray(shared - 2), wanted)
""",
    )


def test_what_does_not_fit_is_refused(python):
    python(
        "-c",
        PREAMBLE
        + """
with pytest.raises(hr.InvalidArgumentError, match="the feed for 'x' is float64"):
    session.run(y, {x: hr.to_device(values.astype(np.float64))})
with pytest.raises(hr.InvalidArgumentError, match="holds no string"):
    hr.to_device(["text"])
fused = str(hr.optimize(graph, "elementwise_fusion", fetches=y))
misstated = hr.Graph.from_text(fused.replace("output_shapes=[<?,3>]", "output_shapes=[<9,3>]"))
with pytest.raises(hr.InvalidArgumentError, match=r"expects \\[9,3\\]"):
    hr.Session(misstated, "none", device="cuda").run(y, {x: values})
with pytest.raises(hr.InvalidArgumentError, match="only in a session on a GPU"):
    hr.Session(graph).run(y, {x: values}, on_device=True)
""",
    )


def test_the_measuring_commands_take_the_device(python, tmp_path):
    def command(*arguments):
        graph = ["examples/formula.hr", "--device", "cuda", "--json"]
        return json.loads(python("-m", "headrace", *arguments, *graph))

    assert command("check")["ok"]
    assert command("compare")["speedup"] > 0
    assert command("sweep", "--threads", "1")["rows"][0]["median_seconds"] > 0
    assert (
        "cuda"
        in {op["name"]: op for op in json.loads(python("-m", "headrace", "ops", "--json"))}[
            "AddV2"
        ]["devices"]
    )
    placed = [
        event
        for event in command("opt", "--explain")["explanation"]
        if event["pass"] == "placement"
    ]
    assert any("_Fused" in event["text"] and "the GPU" in event["text"] for event in placed)
    python(
        "-c",
        PREAMBLE + f"np.save({str(tmp_path / 'x.npy')!r}, np.ones((64, 64), np.float32))\n"
        "assert hr.check(graph, device='cuda')['ok']",
    )
    command("run", "--feed", f"x={tmp_path}/x.npy", "--trace", str(tmp_path / "trace.json"))
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert {"x/to_device", "y"} <= {event["name"] for event in events}
