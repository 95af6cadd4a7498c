"""Python passes that work on functions, and that decide what is fused."""

import numpy as np
import pytest

import headrace as hr

LOOP = """headrace 1
x = Placeholder() dtype=float32 shape=<>
y = While(x) cond=@is_small body=@twice _output_shapes=[<>]
z = PartitionedCall(y) f=@twice Tout=[float32]
function is_small {
  a = _Arg() T=float32 index=0
  ten = Const() value=float32<>[10]
  test = Less(a, ten)
  result = _Retval(test) index=0
}
function twice {
  a = _Arg() T=float32 index=0
  sum = AddV2(a, a)
  result = _Retval(sum) index=0
}"""


def chain():
    graph = hr.Graph()
    x = graph.placeholder("x", "float32", [None, 64])
    first = hr.op("Tanh", x * 3, name="first")
    hr.op("Exp", abs(first) - 1, name="y")
    return graph


def test_a_node_with_functions_can_be_rebuilt_from_its_attributes():
    @hr.pattern(["While", "MapDataset", "FilterDataset", "StridedSlice"])
    def rebuild(node, rewriter):
        return rewriter.add(node.op, node.inputs, **node.attrs)

    loop = hr.optimize(hr.Graph.from_text(LOOP), "rebuild")
    assert (loop.pass_report[0].rewrites, hr.Session(loop).run("z", {"x": 1})) == (1, 32)
    rows = hr.data.Dataset.range(6).batch(2).map(lambda x: x[1]).filter(lambda x: x > 1)
    assert hr.check(rows, "rebuild")["rewrites"] == {"rebuild": 3}
    assert list(rows.elements(passes="rebuild")) == [3, 5]


def test_any_node_can_be_copied_by_its_attributes(root):
    copied = set()

    @hr.graph_pass
    def copy_each(graph, rewriter):
        for node in graph.nodes:
            is_handle = node.op == "Const" and node.outputs[0].dtype in ("resource", "variant")
            if node.op.startswith("_") or node.op in lacking or is_handle:
                continue
            copy = rewriter.add(node.op, node.inputs, **node.attrs)
            copy = copy[0] if isinstance(copy, list) else copy
            attrs = (copy.node if isinstance(copy, hr.Value) else copy).attrs
            assert repr(attrs) == repr({name: node.attrs[name] for name in attrs})
            copied.add(node.op)

    data = root / "test/data"
    for path in [*data.glob("*.pb"), *data.glob("pipelines/*.pb"), data / "saved_models/functions"]:
        graph = hr.load(path)
        lacking = graph.unsupported_ops
        hr.optimize(graph, "copy_each")
    assert len(copied) > 80


@pytest.mark.parametrize(
    ("attrs", "message"),
    [
        ({"cond": "is_small"}, "needs a function as its attribute 'body'"),
        ({"cond": "is_small", "body": 3}, "needs a function as its attribute 'body'"),
        ({"cond": "is_small", "body": "twise"}, "no function is named 'twise'"),
    ],
)
def test_a_loop_without_its_function_is_refused(attrs, message):
    @hr.pattern("While")
    def spoil(node, rewriter):
        return rewriter.add("While", node.inputs, **attrs)

    with pytest.raises(hr.Error, match=message):
        hr.optimize(hr.Graph.from_text(LOOP), "spoil")


def test_a_pass_reads_adds_and_inlines_functions():
    kept = []

    @hr.pattern("PartitionedCall")
    def add_one(node, rewriter):
        if node.name != "z":  # the pass also visits the function that it adds
            return None
        kept.extend(rewriter.function(node.attrs["f"]))
        assert ([x.op for x in kept], rewriter.device) == (["_Arg", "AddV2", "_Retval"], "cpu")
        more = rewriter.add_function(
            "twice", node.inputs, lambda x: hr.op(node.op, x, **node.attrs) + 1
        )
        return rewriter.add(node.op, node.inputs, **{**node.attrs, "f": more})

    @hr.pattern("PartitionedCall")
    def one_level(node, rewriter):
        assert rewriter.inline(node)

    graph = hr.optimize(hr.Graph.from_text(LOOP), "add_one,one_level")
    assert hr.Session(graph, "none").run("z", {"x": 1}) == 33
    assert "AddV2" in [node.op for node in graph.nodes]
    with pytest.raises(hr.InvalidArgumentError, match="stale"):
        kept[0].op  # noqa: B018


def test_a_pass_fuses_the_nodes_that_it_chooses():
    @hr.pattern("Tanh")
    def fuse_with_producer(node, rewriter):
        rewriter.fuse([node, node.inputs[0].node])

    fused = hr.optimize(chain(), "fuse_with_producer")
    assert [x.op for x in fused.nodes if x.op != "Const"][1:] == ["_Fused", "Abs", "Sub", "Exp"]
    assert hr.check(chain(), "fuse_with_producer")["ok"]


def test_a_fusion_that_cannot_be_is_declined():
    @hr.graph_pass
    def bad_choices(graph, rewriter):
        assert not rewriter.fuse([graph.node("first"), graph.node("y")])  # it would be a cycle
        assert not rewriter.fuse([graph.node("x"), graph.node("first")])
        assert not rewriter.fuse([])

    assert hr.optimize(chain(), "bad_choices").pass_report[0].rewrites == 0


def test_a_pass_vetoes_a_built_in_fusion():
    @hr.pattern("Tanh")
    def keep_tanh(node, rewriter):
        rewriter.keep_unfused(node)

    assert [node.op for node in hr.optimize(chain()).nodes] == ["Placeholder", "_Fused"]
    kept = hr.optimize(chain(), "repeat(keep_tanh),default")
    assert [x.op for x in kept.nodes if x.op != "Const"][1:] == ["Mul", "Tanh", "_Fused"]


@pytest.mark.parametrize(
    "subscript",
    [1, -1, np.s_[1:], np.s_[::-1], np.s_[..., 2], np.s_[:, None, 1:-1:2], np.s_[0, -1, :2]],
)
def test_a_value_is_sliced_as_an_array_is(subscript):
    array = np.arange(24).reshape(2, 3, 4)
    graph = hr.Graph()
    part = graph.constant(array)[subscript]
    assert part.shape == array[subscript].shape
    np.testing.assert_array_equal(hr.Session(graph).run(part), array[subscript])


def test_a_value_takes_no_other_subscript_and_cannot_be_iterated():
    value = hr.Graph().constant([1, 2])
    with pytest.raises(TypeError, match="GatherV2"):
        value[[0, 1]]
    with pytest.raises(TypeError, match="not iterable"):
        list(value)
