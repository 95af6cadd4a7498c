"""Names, interfaces, functions and subgraphs of imported models."""

import json

import numpy as np
import pytest

import headrace as hr
from onnx_helpers import assert_as_oracle, assert_close, model_of, normal, oracle

ODD_NAMES = """
g (float[N,2] "in:0", float[2] "in:1") => (float[N,2] "out:1", float[N,2] "^out") {
    ["/layer/Add"] "onnx::Add_3" = Add("in:0", "in:1")
    "out:1" = Relu("onnx::Add_3")
    "^out" = Neg("out:1")
}"""


def test_names_are_fed_and_fetched_as_they_are():
    model = model_of(ODD_NAMES)
    feeds = {"in:0": normal(3, 2), "in:1": normal(2)}
    assert_as_oracle(model, feeds)
    graph = hr.Graph.from_text(hr.optimize(hr.load(model)).to_text())
    assert [value.name for value in graph.inputs] == ["in:0", "in:1"]
    assert [value.name for value in graph.outputs] == ["out:1", "^out"]
    session = hr.Session(hr.load(model))
    assert_close([session.run("onnx::Add_3", feeds)], [feeds["in:0"] + feeds["in:1"]])
    assert session.run("^out", {"onnx::Add_3": [[1.0, -1.0]]}).tolist() == [[-1, 0]]
    assert hr.check(hr.load(model), "fast")["ok"]


def test_the_command_takes_those_names(headrace, tmp_path):
    (tmp_path / "m.onnx").write_bytes(model_of(ODD_NAMES).SerializeToString())
    np.save(tmp_path / "x.npy", normal(1, 2))
    np.save(tmp_path / "b.npy", normal(2))
    info = json.loads(headrace("info", "m.onnx", "--json", cwd=tmp_path).stdout)
    assert [value["name"] for value in info["outputs"]] == ["out:1", "^out"]
    feeds = ["--feed", "in:0=x.npy", "--feed", "in:1=b.npy"]
    assert "/layer/Add" in headrace("run", "m.onnx", *feeds, "--profile", cwd=tmp_path).stdout


def test_an_error_names_the_onnx_node():
    model = model_of('g (float[N] a, float[M] b) => (float[N] c) { ["/my/Add"] c = Add(a, b) }')
    with pytest.raises(hr.InvalidArgumentError, match="/my/Add"):
        hr.Session(hr.load(model)).run("c", {"a": normal(2), "b": normal(3)})


def test_a_graph_def_of_it_has_names_that_tensorflow_takes():
    graph = hr.load(hr.load(model_of(ODD_NAMES)).to_graph_def())
    assert (
        hr.Session(graph).run("node_out", {"in_0": [[1.0, 2.0]], "in_1": [1.0, -3.0]}).sum() == -2
    )


def test_an_initializer_that_is_an_input_can_be_fed_and_is_otherwise_folded():
    text = "g (float[N,3,5,5] x, float[4,3,3,3] w) => (float[N,4,3,3] y) { y = Conv(x, w) }"
    model = model_of(text, w=normal(4, 3, 3, 3))
    x = normal(2, 3, 5, 5)
    assert_as_oracle(model, {"x": x}, {"x": x, "w": normal(4, 3, 3, 3, seed=1)})
    model.ir_version = 3
    assert [value.name for value in hr.load(model).inputs] == ["x"]


def test_nodes_may_come_in_any_order():
    model = model_of("g (float[2] x) => (float[2] z) { z = Neg(y) y = Relu(x) }")
    assert hr.Session(hr.load(model)).run("z", {"x": [1.0, -1.0]}).tolist() == [-1, 0]


def test_local_functions_take_attributes_defaults_and_missing_inputs():
    model = model_of("""
        g (float[N] x, float low) => (float[N] y) {
            a = local.Twice <slope = 0.5> (x, low)
            y = local.Step(a)
        }
        <domain: "local", opset_import: ["" : 18]>
        Step <alpha: float = 0.25> (v, least) => (r) {
            t = LeakyRelu <alpha: float = @alpha> (v)
            r = Clip(t, least)
        }
        <domain: "local", opset_import: ["" : 18, "local" : 1]>
        Twice <slope> (v, least) => (r) {
            t = local.Step <alpha: float = @slope> (v)
            r = local.Step <alpha: float = @slope> (t, least)
        }""")
    got = hr.Session(hr.load(model)).run("y", {"x": [-8.0, -32.0, 3.0], "low": -4.0})
    assert got.tolist() == [-0.5, -1, 3]


def test_a_loop_reads_outer_values_grows_a_variable_and_may_not_run():
    model = model_of("""
        g (float[2] x, int64 n, bool go) => (float[K] all, float[R,2] steps) {
            limit = Constant <value = float {40}> ()
            all, steps = Loop(n, go, x) <body = b (int64 i, bool on, float[L] v)
                    => (bool again, float[M] longer, float[2] step) {
                f = Cast <to = 1> (i)
                is_first = Less(f, limit)
                step = If(is_first) <
                    then_branch = t () => (float[2] a) { a = Mul(x, f) },
                    else_branch = e () => (float[2] c) { c = Neg(x) }>
                longer = Concat <axis = 0> (v, step)
                total = ReduceSum <keepdims = 0> (longer)
                again = Less(total, limit)
            }>
        }""")
    x = np.float32([1, 2])
    assert_as_oracle(
        model,
        *(
            {"x": x, "n": np.array(n), "go": np.array(go)}
            for n, go in [(3, True), (99, True), (0, True), (5, False)]
        ),
    )


def test_a_branch_that_cannot_run_fails_only_when_it_is_taken():
    model = model_of("""
        g (float[2,3] x, bool bad) => (float[2,3] y) {
            y = If(bad) <
                then_branch = t () => (float[2,3] a) { a = MatMul(x, x) },
                else_branch = e () => (float[2,3] b) { b = Neg(x) }>
        }""")
    session, x = hr.Session(hr.load(model)), normal(2, 3)
    assert_close([session.run("y", {"x": x, "bad": False})], [-x])
    with pytest.raises(hr.InvalidArgumentError, match="cannot multiply"):
        session.run("y", {"x": x, "bad": True})


def test_sequences_inside_a_model():
    model = model_of("""
        g (float[N,M] x, int64 at) => (float[N,K] joined, float[N,2] item, int64 count) {
            two = Constant <value = int64 {2}> ()
            parts = SplitToSequence <axis = 1> (x, two)
            item = SequenceAt(parts, at)
            negated = Neg(item)
            more = SequenceInsert(parts, negated, at)
            fewer = SequenceErase(more)
            count = SequenceLength(fewer)
            joined = ConcatFromSequence <axis = 1> (fewer)
        }""")
    assert_as_oracle(
        model, {"x": normal(3, 7), "at": np.array(1)}, {"x": normal(1, 4), "at": np.array(-2)}
    )


def test_a_zero_in_a_fed_shape_copies_a_size():
    model = model_of("g (float[A,B,C] x, int64[2] s) => (float[D,E] y) { y = Reshape(x, s) }")
    assert_as_oracle(
        model, *({"x": normal(2, 3, 4), "s": np.array(s)} for s in ([0, -1], [8, 0], [6, 4]))
    )


def test_a_channels_first_network_fuses_as_a_channels_last_one():
    model = model_of(
        """g (float[N,4,H,W] x) => (float[N,8,P,Q] y) {
            a = Conv <pads = [1,1,1,1]> (x, w)
            b = Relu(a)
            pooled = GlobalAveragePool(b)
            squeezed = Conv(pooled, v)
            gate = Sigmoid(squeezed)
            gated = Mul(b, gate)
            c = Conv <pads = [1,1,1,1]> (gated, w)
            d = Add(c, b)
            e = PRelu(d, slopes)
            joined = Concat <axis = 1> (e, b)
            large = Resize(joined, , scales)
            y = MaxPool <kernel_shape = [2,2]> (large)
        }""",
        w=normal(4, 4, 3, 3) / 4,
        v=normal(4, 4, 1, 1),
        slopes=normal(4, 1, 1),
        scales=np.float32([1, 1, 2, 2]),
    )
    assert_as_oracle(model, {"x": normal(2, 4, 5, 6)}, {"x": normal(1, 4, 3, 3)})
    ops = [node.op for node in hr.optimize(hr.load(model)).nodes]
    assert ops.count("Transpose") == 2
    assert not {"Relu", "Sigmoid", "Mul", "AddV2", "SelectV2"} & set(ops)


def test_a_one_dimensional_convolution_gets_its_epilogue():
    text = """g (float[N,3,L] x) => (float[N,3,K] y) {
        a = Conv(x, w)
        b = Tanh(a)
        c = Conv(b, w)
        y = Relu(c)
    }"""
    model = model_of(text, w=normal(3, 3, 2))
    assert_as_oracle(model, {"x": normal(2, 3, 9)})
    ops = [node.op for node in hr.optimize(hr.load(model)).nodes]
    assert (ops.count("_Fused"), ops.count("Transpose"), ops.count("Conv2D")) == (2, 2, 0)


def test_bytes_and_files_of_any_name_load(tmp_path):
    model = model_of("g (float[1] x) => (float[1] y) { y = Neg(x) }")
    (tmp_path / "0123abcd").write_bytes(model.SerializeToString())
    for source in (model.SerializeToString(), tmp_path / "0123abcd"):
        assert oracle(hr.load(source).to_onnx()).run(None, {"x": np.float32([2])})[0] == -2
