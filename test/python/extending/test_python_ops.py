"""Ops defined in Python, by a formula or by a NumPy kernel."""

import subprocess
import sys

import numpy as np
import pytest

import headrace as hr

X = np.linspace(-3, 3, 24, dtype=np.float32).reshape(4, 6)


@hr.composite
def mish(x):
    return x * hr.op("Tanh", hr.op("Softplus", x))


@hr.composite
def rms_norm(x, gain, *, epsilon=1e-6):
    mean = hr.op("Mean", x * x, [-1], keep_dims=True)
    return x * hr.op("Rsqrt", mean + epsilon) * gain


@hr.composite(name="Moments")
def moments(*parts):
    total = sum(parts[1:], parts[0])
    return total, mish(total).astype("float64")


@hr.numpy_op
def cube_root(x):
    return np.cbrt(x)


@hr.numpy_op(outputs=lambda x, k: [(x.dtype, (*x.shape[:-1], k)), ("int64", None)])
def smallest(x, k=2):
    return np.sort(x)[..., :k], np.argsort(x)[..., :k]


def graph_of(build, dtype="float32"):
    graph = hr.Graph()
    hr.op("Identity", build(graph.placeholder("x", dtype, [None, 6])), name="y")
    return graph


def y_of(graph, passes="default", x=X):
    return hr.Session(graph, passes).run("y", {"x": x})


@pytest.mark.parametrize("passes", ["none", "default"])
def test_a_composite_gives_the_bits_of_its_formula(passes):
    named = graph_of(lambda x: mish(rms_norm(x, 2.0)))
    spelled = graph_of(lambda x: mish.__wrapped__(rms_norm.__wrapped__(x, 2.0)))
    assert named.op_counts["mish"] == 1
    assert named.unsupported_ops == []
    assert y_of(named, passes).tobytes() == y_of(spelled, "none").tobytes()


def test_a_composite_fuses_with_its_neighbours():
    optimized = hr.optimize(graph_of(lambda x: mish(rms_norm(x + 1, 2.0)) * 3))
    assert {node.op for node in optimized.nodes} <= {"Placeholder", "_Fused", "Identity"}
    assert optimized.op_counts["_Fused"] == 1


def test_a_composite_is_exported_as_its_formula_and_stays_in_text():
    graph = graph_of(mish)
    exported = hr.load(graph.to_graph_def())
    assert "mish" not in exported.op_counts
    np.testing.assert_array_equal(y_of(exported), y_of(graph))
    assert hr.Graph.from_text(graph.to_text()).op_counts["mish"] == 1


def test_outputs_and_defaults_follow_the_inputs():
    graph = hr.Graph()
    x = graph.placeholder("x", "float64", [None, 6])
    total, other = moments(x, x, x)
    assert (total.shape, other.dtype, total.node.op) == ((None, 6), "float64", "Moments")
    tiny = np.full((1, 6), 1e-3)
    wanted = tiny / np.sqrt(tiny**2 + 1e-6)
    got = y_of(graph_of(lambda x: rms_norm(x, 1.0), "float64"), x=tiny)
    np.testing.assert_allclose(got, wanted, rtol=1e-14)


def test_a_pass_can_make_match_fuse_and_veto_a_composite():
    @hr.pattern("Selu", exact=False)
    def selu_to_mish(node, rewriter):
        return mish(node.inputs[0])

    @hr.pattern("mish")
    def mish_alone(node, rewriter):
        rewriter.keep_unfused(node)

    @hr.pattern("Neg")
    def fuse_with_input(node, rewriter):
        rewriter.fuse([node.inputs[0].node, node])

    graph, wanted = graph_of(lambda x: -hr.op("Selu", x)), y_of(graph_of(lambda x: -mish(x)))
    for passes, fused in [
        ("default,selu_to_mish", 1),
        ("default,selu_to_mish,mish_alone", 0),
        ("selu_to_mish,fuse_with_input", 1),
    ]:
        assert hr.optimize(graph, passes).op_counts["_Fused"] == fused
        np.testing.assert_array_equal(y_of(graph, passes), wanted)


def test_a_composite_on_constants_is_folded():
    graph = hr.Graph()
    hr.op("Identity", mish(graph.constant(X)), name="y")
    assert set(hr.optimize(graph).op_counts) <= {"Const", "Identity"}


def test_the_guards_see_into_a_formula():
    @hr.composite
    def whole_part(x):
        return hr.op("Floor", x)

    x = np.arange(41 * 24, step=41, dtype=np.float32).reshape(4, 6)
    graph = graph_of(lambda x: whole_part(x / 41))
    np.testing.assert_array_equal(y_of(graph, "fast", x), x / 41)


def test_defining_an_op_again_replaces_it():
    graphs = []
    for define, factor in [
        (hr.numpy_op, 2),
        (hr.composite, 3),
        (hr.composite, 4),
        (hr.numpy_op, 5),
    ]:
        scaled = define(name="scaled")(lambda x, by=factor: x * by)
        graphs.append(graph_of(scaled))
        np.testing.assert_array_equal(y_of(graphs[-1]), X * factor)
    with pytest.raises(hr.InvalidArgumentError, match="'Relu' is already registered"):
        hr.composite(mish.__wrapped__, name="Relu")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (lambda x: x + hr.op("RandomUniform", hr.op("Shape", x), dtype="float32"), "must be pure"),
        (lambda x: 1.0, "returns Values"),
        (lambda x: x.no_such_thing, "AttributeError"),
        (lambda x: hr.op("faulty", x), "nested over 32 deep"),
    ],
)
def test_a_faulty_formula_is_named(formula, message):
    faulty = hr.composite(formula, name="faulty")
    with pytest.raises(hr.Error, match=f"(?s)faulty.*{message}"):
        graph_of(faulty)


@pytest.mark.parametrize("passes", ["none", "fast"])
def test_a_numpy_kernel_runs(passes):
    np.testing.assert_array_equal(y_of(graph_of(cube_root), passes), np.cbrt(X))
    graph = graph_of(lambda x: smallest(-x, k=3)[1])
    assert graph.node("y").inputs[0].node.outputs[0].shape == (None, 3)
    np.testing.assert_array_equal(y_of(graph, passes), [[5, 4, 3]] * 4)


def test_a_kernel_cannot_change_its_inputs_or_break_its_declaration():
    @hr.numpy_op
    def scribble(x):
        x[:] = 0
        return x

    @hr.numpy_op
    def flat(x):
        return x.ravel()

    x = np.ones((400, 6), np.float32)
    np.testing.assert_array_equal(y_of(graph_of(lambda x: scribble(x) + x), x=x), 1)
    np.testing.assert_array_equal(x, 1)
    with pytest.raises(hr.InvalidArgumentError, match=r"float32\[24\], but is declared"):
        y_of(graph_of(flat))


def test_a_stateful_kernel_is_not_merged():
    calls = []

    @hr.numpy_op(stateful=True)
    def counted(x):
        calls.append(1)
        return x

    y_of(graph_of(lambda x: counted(x) + counted(x)))
    assert len(calls) == 2


def test_both_kinds_run_in_a_pipeline_on_threads():
    program = """
import numpy as np, headrace as hr
root = hr.numpy_op(name="root")(lambda x: np.sqrt(x))
square = hr.composite(lambda x: x * x, name="square")
numbers = hr.data.Dataset.range(2000).map(lambda i: i.astype("float64"))
same = numbers.map(lambda x: root(square(x)), num_parallel_calls=4).prefetch(8)
assert list(same.elements()) == list(range(2000))
for _ in range(20):
    next(iter(same.elements()))
left_running = iter(same.elements())
next(left_running)
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)


@pytest.mark.parametrize("define", [hr.composite, hr.numpy_op])
@pytest.mark.parametrize("factor", [np.pi, 1e-50, 16777217.0])
def test_a_float_attribute_keeps_all_its_bits(define, factor):
    times = define(lambda x, *, by=1.0: x * by, name="times")
    for build in (lambda x: times(x, by=factor), lambda x: hr.op("times", x, by=factor)):
        graph = hr.Graph.from_text(graph_of(build, "float64").to_text())
        np.testing.assert_array_equal(y_of(graph, x=np.ones((1, 6))), factor)


def test_a_numpy_op_is_not_exported():
    with pytest.raises(hr.UnimplementedError, match="only a NumPy kernel"):
        graph_of(cube_root).to_graph_def()
