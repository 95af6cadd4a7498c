"""What an exported model keeps."""

import numpy as np
import pytest

import headrace as hr
from onnx_helpers import (
    assert_as_oracle,
    assert_close,
    exported,
    model_of,
    normal,
    onnx,
    ops_in,
    oracle,
)

AWKWARD = """
g (float[batch,3] x, int64[n] unused, float[3] b) => (float[batch,3] z, float[batch,3] y,
        float[batch,3] x, float[batch,3] twin, float[3] w) {
    y = Add(x, b)
    twin = Add(x, b)
    z = Mul(y, w)
}"""


@pytest.mark.parametrize("passes", ["none", "default", "fast"])
def test_keeps_the_interface_also_through_an_hr_file(passes):
    model = model_of(AWKWARD, b=normal(3), w=normal(3, seed=1))
    onnx.helper.set_model_props(model, {"labels": "cat,dog"})
    result = exported(hr.Graph.from_text(hr.optimize(hr.load(model), passes).to_text()), passes)
    assert result.graph.input == model.graph.input
    assert result.graph.output == model.graph.output
    assert result.metadata_props == model.metadata_props
    feeds = {"x": normal(2, 3), "unused": np.array([1])}
    assert_close(oracle(result).run(None, feeds), oracle(model).run(None, feeds))


def test_fetches_feeds_and_shapes_change_the_interface():
    graph = hr.load(model_of(AWKWARD, b=normal(3), w=normal(3)))
    part = oracle(hr.optimize(graph, fetches="z", feeds="y").to_onnx())
    assert [value.name for value in [*part.get_inputs(), *part.get_outputs()]] == ["y", "z"]
    pinned = oracle(hr.optimize(graph, shapes={"x": (5, 3)}).to_onnx())
    assert pinned.get_inputs()[0].shape == pinned.get_outputs()[0].shape == [5, 3]


def test_a_network_comes_back_in_its_own_ops():
    model = model_of(
        """g (float[N,3,H,W] x) => (float[N,4] y) {
            a = Conv <pads = [1,0,1,0], strides = [2,1]> (x, w, b)
            c = HardSigmoid(a)
            d = Conv <group = 4> (c, each)
            e = PRelu(d, slopes)
            f = GlobalAveragePool(e)
            h = Flatten(f)
            y = LayerNormalization(h, b, b)
        }""",
        w=normal(4, 3, 3, 3),
        b=normal(4),
        each=normal(4, 1, 2, 2),
        slopes=normal(4, 1, 1),
    )
    assert_as_oracle(model, {"x": normal(2, 3, 8, 7)})
    wanted = [op.replace("Flatten", "Reshape") for op in ops_in(model)]
    assert ops_in(exported(hr.load(model))) == wanted


def test_quantized_weights_stay_small():
    weights = np.random.default_rng(0).integers(-128, 128, (64, 64), np.int8)
    text = (
        "g (float[N,64] x) => (float[N,64] y) { real = DequantizeLinear(w, s) y = MatMul(x, real) }"
    )
    model = model_of(text, w=weights, s=normal(64) / 100)
    assert_as_oracle(model, {"x": normal(2, 64)})
    assert exported(hr.load(model)).ByteSize() < 1.5 * weights.size


def test_a_node_that_we_lack_is_written_as_it_came():
    model = model_of("""
        g (float[N] x) => (float[N] y) {
            a = Identity(x)
            b, c = com.example.Mystery <depth = 3> (a, , x)
            y = Add(b, c)
        }""")
    mystery, add = exported(hr.Graph.from_text(hr.load(model).to_text())).graph.node
    assert (mystery.domain, mystery.input, add.input) == (
        "com.example",
        ["x", "", "x"],
        mystery.output,
    )
    assert mystery.attribute == model.graph.node[1].attribute


def test_ops_without_a_spelling_are_all_named_and_nothing_is_written(tmp_path):
    graph = hr.Graph()
    x = graph.placeholder("x", "float32", [2])
    hr.op("Atan2", hr.op("Lgamma", x), x)
    with pytest.raises(hr.UnimplementedError, match=r"Atan2.*Lgamma"):
        graph.save(tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


def test_a_saved_model_of_tensorflow_exports_once_it_is_frozen(root):
    graph = hr.load(root / "examples/encoder")
    with pytest.raises(hr.UnimplementedError, match="freeze"):
        hr.optimize(graph).to_onnx()
    frozen = hr.optimize(graph, "freeze,fast")
    rng = np.random.default_rng(0)
    feeds = {
        x.node.name: rng.uniform(0, 2, [size or 3 for size in x.shape]).astype(x.dtype)
        for x in frozen.inputs
    }
    wanted = hr.Session(frozen).run(frozen.outputs, feeds)
    assert_close(oracle(exported(frozen, "none")).run(None, feeds), wanted)


def test_a_fetch_that_other_nodes_use_is_an_output_too():
    graph = hr.Graph()
    inner = hr.op("Tanh", graph.placeholder("x", "float32", [2]), name="inner")
    hr.op("Neg", inner, name="last")
    model = exported(hr.optimize(graph, fetches=["last", "inner"]))
    assert [output.name for output in model.graph.output] == ["last", "inner"]


def test_a_fed_inner_value_keeps_its_shape_or_takes_a_given_one(headrace, root, tmp_path):
    path = tmp_path / "m.onnx"
    cut = ["opt", root / "examples/block.onnx", "--feed=layer_norm", "--fetch=tanh", "-o", path]
    headrace(*cut)
    onnx.checker.check_model(path, full_check=True)
    headrace(*cut, "--shape=layer_norm=2,5,32")
    assert oracle(path).get_inputs()[0].shape == [2, 5, 32]


def test_a_signature_names_the_inputs_and_outputs(headrace, root, tmp_path):
    headrace("opt", root / "examples/encoder", "--passes=freeze,default", "-o", tmp_path / "m.onnx")
    model = onnx.load(tmp_path / "m.onnx")
    onnx.checker.check_model(model, full_check=True)
    names = [value.name for value in [*model.graph.input, *model.graph.output]]
    assert not any("serving_default" in name or "PartitionedCall" in name for name in names)


def test_a_norm_whose_weights_are_all_one_is_still_a_norm(root):
    ops = ops_in(exported(hr.load(root / "examples/block.onnx"), "fast"))
    assert "LayerNormalization" in ops
    assert "ReduceMean" not in ops
