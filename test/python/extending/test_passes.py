import json
import runpy
import signal

import numpy as np
import pytest

import headrace as hr


@pytest.fixture
def formula(root):
    hr.load_plugin(root / "examples/plugins/passes.py")
    return hr.load(root / "examples/formula.hr")


def test_a_pattern_goes_anywhere_in_a_pipeline_and_into_functions():
    @hr.pattern("Square")
    def square_to_mul(node, rewriter):
        x = node.inputs[0]
        return rewriter.add("Mul", [x, x])

    dataset = hr.data.Dataset.range(4).map(lambda x: hr.op("Square", x) + x * x)
    assert list(dataset.elements(passes="square_to_mul,default")) == [0, 2, 8, 18]
    assert hr.optimize(dataset.graph, "square_to_mul,cse").op_counts["Mul"] == 1
    assert hr.optimize(dataset.graph, "cse,square_to_mul").op_counts["Mul"] == 2


def test_options_come_from_the_pipeline_string(formula):
    assert hr.optimize(formula, "reciprocal").op_counts["RealDiv"] == 0
    assert hr.optimize(formula, "reciprocal:max_size=0").op_counts["RealDiv"] == 1
    with pytest.raises(ValueError, match="did you mean 'max_size'"):
        hr.optimize(formula, "reciprocal:maxsize=0")


def test_a_pass_can_be_defined_again_but_a_built_in_one_cannot(root, formula):
    runpy.run_path(str(root / "examples/plugins/passes.py"))
    assert hr.optimize(formula, "double_negation").op_counts["Neg"] == 0
    with pytest.raises(ValueError, match="'cse' is already registered"):
        hr.graph_pass(name="cse")(lambda graph, rewriter: None)


def test_stale_handles_are_errors(formula):
    kept = []

    @hr.graph_pass
    def careless(graph, rewriter, *, peek=False):
        node = graph.node("same")
        kept.append(node)
        rewriter.replace(node, graph.value("x"))
        return peek and node.inputs

    hr.optimize(formula, "careless")
    with pytest.raises(ValueError, match="stale node handle"):
        _ = kept[0].op
    with pytest.raises(hr.Error, match=r"(?s)pass 'careless'.*stale node handle: node 'same'"):
        hr.optimize(formula, "careless:peek=true")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda node, rewriter: 1 / 0, "ZeroDivisionError"),
        (lambda node, rewriter: 3, "made of Values"),
        (lambda node, rewriter: rewriter.constant(1), "replacement .* is int32"),
        (lambda node, rewriter: rewriter.add("Mull", node.inputs), "did you mean 'Mul'"),
    ],
)
def test_a_faulty_pattern_is_named_with_its_node(formula, body, message):
    hr.pattern("Square", name="faulty")(body)
    with pytest.raises(hr.Error, match=f"(?s)pass 'faulty': node 'square'.*{message}"):
        hr.optimize(formula, "faulty")


def test_explain_and_print_changes(root, headrace):
    output = headrace(
        *("opt", root / "examples/formula.hr", "--plugin", root / "examples/plugins/passes.py"),
        *("--passes", "double_negation,reciprocal:max_size=0", "--explain", "--print-changes"),
    ).stdout
    assert "=== double_negation\n- negated = Neg(x)\n- same = Neg(negated)\n" in output
    assert "+ square = Square(x)\n" in output
    assert "=== reciprocal" not in output
    assert "double_negation fired: same (Neg) -> x\n" in output
    assert "reciprocal declined: third: the divisor is large or has a zero\n" in output


def test_explain_gives_the_reason_for_a_filter_that_is_not_fused(headrace, tmp_path):
    shared = hr.data.Dataset.range(9).filter(lambda x: x > 1)
    shared.filter(lambda x: x > 2), shared.batch(2)
    shared.graph.save(tmp_path / "two.hr")
    events = json.loads(headrace("opt", tmp_path / "two.hr", "--explain", "--json").stdout)
    [reason] = [e["text"] for e in events["explanation"] if e["pass"] == "filter_fusion"]
    assert reason.endswith(": its input has two consumers")


def test_an_exported_graph_has_none_of_our_ops():
    dataset = hr.data.Dataset.range(9)
    for predicate in (lambda x: x > 0, lambda x: x != 2, lambda x: 6 // x > 1):
        dataset = dataset.filter(predicate)
    fused = hr.optimize(dataset.graph)
    exported = hr.load(fused.to_graph_def())
    assert (fused.op_counts["FilterDataset"], exported.op_counts["FilterDataset"]) == (0, 2)
    assert exported.op_counts["_FusedFilterDataset"] == 0
    np.testing.assert_equal(list(hr.data.from_graph(exported, fused.outputs[0])), [1, 3])


def test_misspellings_do_not_go_unnoticed(formula):
    with pytest.warns(UserWarning, match="did you mean 'Square'"):
        hr.pattern("Sqare")
    with pytest.raises(ValueError, match="did you mean 'keep_dims'"):
        hr.op("Sum", formula.value("x"), [1], keepdims=True)
    square = formula.value("x") * formula.value("x")
    assert square.node.inputs[0].same_as(square.node.inputs[1])


def test_ctrl_c_in_a_pass_stays_a_keyboard_interrupt(formula):
    hr.pattern("Square", name="interrupted")(lambda *_: signal.raise_signal(signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            hr.optimize(formula, "interrupted")
    finally:
        signal.signal(signal.SIGINT, previous)
