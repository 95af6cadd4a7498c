import numpy as np
import pytest

import headrace as hr


def test_loads_paths_bytes_and_messages(root, tmp_path):
    graph = hr.load(root / "examples/classifier.hr")
    graph.save(tmp_path / "model.pbtxt")

    class Message:
        SerializeToString = graph.to_graph_def

    for source in (str(tmp_path / "model.pbtxt"), graph.to_graph_def(), Message()):
        assert str(hr.load(source)) == str(graph)
    assert str(hr.Graph.from_text(graph.to_text())) == str(graph)
    with pytest.raises(FileNotFoundError):
        hr.load(tmp_path / "absent.pb")
    with pytest.raises(ValueError, match="cut off"):
        hr.load(graph.to_graph_def()[:-3])
    with pytest.raises(TypeError, match="not int"):
        hr.load(3)


def test_inspection(root):
    graph = hr.load(root / "examples/classifier.hr")
    assert [(x.name, x.dtype, x.shape) for x in graph.inputs] == [("x:0", "float32", (None, 4))]
    assert [y.name for y in graph.outputs] == ["probabilities:0", "label:0"]
    assert graph.op_counts["MatMul"] == 4
    node = graph.node("a/product")
    assert node.attrs == {"T": "float32", "transpose_a": False, "transpose_b": False}
    assert node.inputs[0].node == graph.node("x")
    assert graph.value("gamma").constant.tolist() == [1, 0.5, 2]
    assert ("x" in graph, "y" in graph, graph.unsupported_ops) == (True, False, [])
    with pytest.raises(KeyError, match="did you mean 'label'"):
        graph.node("lable")
    [body] = hr.load(root / "test/data/endless.pb").functions.values()
    assert "GreaterEqual" in [node.op for node in body]


def test_optimize_returns_a_new_graph_and_a_report(root):
    graph = hr.load(root / "examples/classifier.hr")
    small = hr.optimize(graph)
    assert (graph.op_counts["MatMul"], small.op_counts["MatMul"]) == (4, 2)
    assert {stats.name: stats.rewrites for stats in small.pass_report}["constant_folding"] == 5
    assert "norm/rsqrt" in small.node("norm/scale").origins
    assert len(hr.optimize(graph, "none", fetches="a/hidden", feeds="a/shifted")) == 2
    with pytest.raises(ValueError, match="did you mean 'cse'"):
        hr.optimize(graph, "sce")


@pytest.mark.parametrize(
    "formula",
    [
        lambda x: ((2 - x) * 3 + x) / 2,
        lambda x: -abs(x) // 2 % 3,
        lambda x: ~((x < 1) | (x >= 3)) & (x != 2) == (x > 0),
        lambda x: np.ones((3, 2), x.dtype) @ x,
        lambda x: x.astype("float64") ** 2,
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_operators_mean_what_they_do_in_numpy(formula, dtype):
    graph = hr.Graph()
    x = graph.placeholder("x", dtype, [2, None])
    fed = np.array([[-3, 1, 2], [0, 3, 4]], dtype)
    y = formula(x)
    np.testing.assert_array_equal(hr.Session(graph).run(y, {x: fed}), formula(fed), strict=True)


def test_any_op_can_be_built():
    graph = hr.Graph()
    x = graph.constant([[1.0, -2.0], [3.0, 4.0]])
    total = hr.op("Sum", hr.op("SelectV2", x > 0, x, 0), [1], keep_dims=True, name="total")
    assert (total.name, total.dtype, total.shape) == ("total:0", "float32", (2, 1))
    assert hr.Session(graph).run(total).tolist() == [[1], [7]]
    with pytest.raises(hr.NotFoundError, match="did you mean 'Floor'"):
        hr.op("floor", x)
    with pytest.raises(ValueError, match="duplicate name"):
        hr.op("Neg", x, name="total")
    with pytest.raises(ValueError, match="another graph"):
        x + hr.Graph().constant(1.0)
    with pytest.raises(TypeError, match="no value until it is run"):
        bool(x > 0)
