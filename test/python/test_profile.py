"""`profile`, `trace` and `explain`, in Python and from the command line."""

import json

import numpy as np
import pytest

import headrace as hr

ENCODER = "examples/encoder"
COUNTER = """headrace 1
v = VarHandleOp() dtype=float32 shape=<100>
zeros = Placeholder() dtype=float32
init = AssignVariableOp(v, zeros)
ones = OnesLike(zeros)
step = AssignAddVariableOp(v, ones)
count = ReadVariableOp(v, ^step) dtype=float32
"""


def ones(*shape, dtype="float32"):
    return np.ones(shape, dtype)


def rows_of(profile, key="by_op"):
    return {row["name"]: row for row in profile[key]}


@pytest.mark.parametrize("passes", ["default", "none"])
def test_a_saved_models_time_goes_to_its_layers(root, passes):
    profile = hr.profile(root / ENCODER, passes, shapes={"tokens": (2, 16, 32)})
    assert (profile["warm"], list(profile["inputs"].values())) == (True, ["float32[2,16,32]"])
    for key in ("by_op", "by_node", "by_layer"):
        assert sum(row["share"] for row in profile[key]) == pytest.approx(1)
    scope = "StatefulPartitionedCall_1/StatefulPartitionedCall/functional"
    query = rows_of(profile, "by_layer")[f"{scope}/multi_head_attention/query/einsum"]
    assert query["operations"] > 0
    assert f"{scope}/dense_3/Tensordot/MatMul" in rows_of(profile, "by_node")


def profile_of(make, *arrays, passes="none"):
    """With every shape left open, so that only the run can tell."""
    graph = hr.Graph()
    inputs = [graph.placeholder(f"x{i}", a.dtype, [None] * a.ndim) for i, a in enumerate(arrays)]
    feeds = dict(zip(inputs, arrays, strict=True))
    return hr.profile(graph, passes, fetches=make(*inputs), feeds=feeds)


WINDOW = {"strides": [1, 1, 1, 1], "padding": "VALID"}
IMAGES = ones(2, 6, 6, 4)
ZERO = np.uint8(0)


@pytest.mark.parametrize(
    ("op", "arrays", "attrs", "multiply_adds"),
    [
        ("MatMul", [ones(5, 3), ones(5, 7)], {"transpose_a": True}, 3 * 5 * 7),
        ("BatchMatMulV2", [ones(2, 3, 5), ones(5, 7)], {}, 2 * 3 * 5 * 7),
        ("Einsum", [ones(2, 3, 4, 5), ones(4, 5, 7)], {"equation": "...ab,abc->...c"}, 6 * 20 * 7),
        ("Einsum", [ones(2, 3, 5), ones(2, 7, 5)], {"equation": "bqd,bkd->bqk"}, 2 * 3 * 5 * 7),
        ("Conv2D", [IMAGES, ones(3, 3, 4, 8)], WINDOW, 2 * 16 * 8 * 36),
        ("DepthwiseConv2dNative", [IMAGES, ones(3, 3, 4, 2)], WINDOW, 2 * 16 * 8 * 9),
        ("_IntegerMatMul", [ones(3, 5, dtype="uint8"), ones(5, 7, dtype="uint8"), ZERO, ZERO], {}, 105),
    ],
)
def test_products_are_counted_from_the_shapes_of_the_run(op, arrays, attrs, multiply_adds):
    row = rows_of(profile_of(lambda *inputs: hr.op(op, *inputs, **attrs), *arrays))[op]
    assert row["operations"] == 2 * multiply_adds
    assert row["peak_share"] > 0


def test_a_fused_region_moves_only_its_inputs_and_outputs():
    arrays = ones(30, 20), ones(20, 10), ones(10)
    profile = profile_of(lambda x, w, b: hr.op("Relu", x @ w + b), *arrays, passes="default")
    [row] = profile["by_op"]
    assert (row["name"], row["operations"]) == ("MatMul+AddV2+Relu", 2 * 6000 + 2 * 300)
    assert row["bytes"] == 4 * (600 + 200 + 10 + 300)
    least = max(row["operations"] / profile["peak_flops"], row["bytes"] / profile["peak_bytes_per_second"])
    assert row["peak_share"] == pytest.approx(least / row["seconds"])


def test_attention_is_counted_by_its_formula():
    axes = {f"{name}_axes": [0, 1, 2] for name in ("query", "key", "value", "result")}

    def attend(*inputs):
        return hr.op("_Attention", *inputs, steps=["Softmax"], **axes)

    rows = profile_of(attend, ones(2, 3, 4), ones(2, 4, 5), ones(2, 5, 6))["by_op"]
    assert sum(row["operations"] for row in rows) == 2 * (30 * 4 + 36 * 5) + 30


def test_a_gather_reads_only_what_it_picks_and_a_reshape_nothing():
    def pick(table, indices):
        return hr.op("Reshape", hr.op("GatherV2", table, indices, 0), [-1])

    rows = rows_of(profile_of(pick, ones(1000, 8), ones(3, dtype="int32")))
    assert (rows["GatherV2"]["bytes"], rows["GatherV2"]["bound"]) == (2 * 96 + 12 + 4, "memory")
    assert (rows["Reshape"]["bytes"], rows["Reshape"]["peak_share"]) == (0, None)


def test_the_results_are_those_of_the_first_run(headrace, tmp_path):
    (tmp_path / "counter.hr").write_text(COUNTER)
    np.save(tmp_path / "zeros.npy", np.zeros(100, np.float32))
    feeds = ["--feed", "zeros=zeros.npy", "--init-feed", "zeros=zeros.npy"]
    command = ["run", "counter.hr", "--init", "init", "--fetch", "count", *feeds, "--out", "out"]
    report = json.loads(headrace(*command, "--profile", "--json", cwd=tmp_path).stdout)
    assert report["profile"]["warm"]
    np.testing.assert_array_equal(np.load(tmp_path / "out/out0.npy"), ones(100))


def test_an_effect_outside_the_session_happens_once():
    calls = []

    @hr.numpy_op(stateful=True)
    def NoteProfiledCall(x):  # noqa: N802
        calls.append(x)
        return x

    profile = profile_of(NoteProfiledCall, ones(2))
    assert (len(calls), profile["warm"], profile["runs"]) == (1, False, 1)


def test_inputs_are_seeded_only_for_a_profile_or_a_trace(root, headrace, tmp_path):
    assert "missing feed" in headrace("run", root / ENCODER, status=2).stderr
    traced = headrace("run", root / ENCODER, "--trace", tmp_path / "trace.json")
    assert "seeded values" in traced.stderr
    assert "of peak" in headrace("run", root / ENCODER, "--profile").stdout


def test_a_trace_has_a_calls_nodes_inside_it(root, tmp_path):
    events = hr.trace(root / ENCODER, "none", file=tmp_path / "trace.json")
    assert json.loads((tmp_path / "trace.json").read_text())["traceEvents"] == events
    bars = {event["name"]: event for event in events if event["ph"] == "X"}
    call = bars["StatefulPartitionedCall_1"]
    inner = [bar for name, bar in bars.items() if name.startswith(call["name"] + "/")]
    assert len(inner) > 100
    assert all(call["ts"] <= bar["ts"] <= call["ts"] + call["dur"] for bar in inner)


def test_a_dataset_is_profiled_by_stage():
    endless = hr.data.Dataset.range(5).repeat()
    with pytest.raises(hr.InvalidArgumentError, match="never ends"):
        hr.profile(endless)
    stages = hr.profile(endless, "none", take=12)["by_stage"]
    assert {row["op"]: row["calls"] for row in stages}["RepeatDataset"] >= 12


def test_explain_gives_what_the_command_prints(root, headrace):
    arguments = ["--shape", "tokens=2,16,32", "--explain", "--print-changes", "--json"]
    printed = json.loads(headrace("opt", root / ENCODER, *arguments).stdout)
    report = hr.explain(root / ENCODER, shapes={"tokens": (2, 16, 32)}, changes=True)
    for row in printed["passes"] + report["passes"]:
        del row["seconds"]
    assert report == printed
    assert report["nodes_after"] < report["nodes_before"]
