"""`check` earns its verdict: it catches wrong passes, clears sound ones, and says what it tried."""

import numpy as np
import pytest

import headrace as hr
from bench import mutations
from headrace import op


@pytest.mark.parametrize("case", mutations.CASES, ids=lambda case: case.name)
def test_the_mutation_benchmark(case):
    assert mutations.verdict_of(case) == case.expected
    assert not case.is_wrong or mutations.witness_differs(case)


def test_a_named_pass_that_never_fires_is_untested(root, headrace):
    formula = root / "examples/formula.hr"
    report = hr.check(formula, "default,padding_folding")
    assert (report["ok"], report["verdict"]) == (False, "untested")
    assert report["reason"] == "pass 'padding_folding' never fired"
    assert hr.check(formula, "default")["verdict"] == "ok"
    assert "untested" in headrace("check", formula, "--passes", "padding_folding", status=3).stdout


def test_results_that_are_all_nan_show_nothing():
    graph = hr.Graph()
    x = graph.placeholder("x", "float32", [9])
    report = hr.check(graph, fetches=op("Sqrt", -abs(x) - 1) * 1)
    assert report["verdict"] == "untested"
    assert "trials ran and gave a number" in report["reason"]


@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_labels_stay_within_their_classes(dtype):
    graph = hr.Graph()
    logits = graph.placeholder("logits", "float32", [None, 4]) * 3 + 1
    labels = graph.placeholder("labels", dtype, [None]).astype("int64")
    loss = op("SparseSoftmaxCrossEntropyWithLogits", logits, labels)[0]
    report = hr.check(graph, "fast", fetches=op("Mean", loss, [0]))
    assert report["ok"]
    assert report["failed_trials"] < report["trials"] / 4


def test_the_report_says_what_was_exercised():
    graph = hr.Graph()
    op("Tanh", graph.placeholder("x", "float32", [None, None]) * 3 + 1)
    exercised = hr.check(graph, "fast")["exercised"]
    assert {"[3,5]", "[1,8]", "[0,8]", "[2,131]"} <= set(exercised["shapes"])
    assert {"rows of zeros", "special values"} <= set(exercised["values"])
    assert exercised["rewrites_alone"] == 2


def test_a_rewrite_in_a_branch_that_is_never_taken_is_tried_by_itself(tmp_path):
    hr.rule(lambda x: (op("Relu6", x), op("Relu", x)), name="unclipped", exact=False)
    numbers = hr.data.Dataset.range(3).map(lambda i: op("Relu6", i.astype("float32")))
    report = hr.check(numbers, "unclipped", reduce=tmp_path / "small.hr")
    assert (report["verdict"], report["alone"], report["reduced"]["nodes"]) == ("differs", True, 2)
    assert hr.check(tmp_path / "small.hr", "unclipped")["inputs"] == "the given feeds"


def test_a_larger_tolerance_admits_an_approximation():
    hr.rule(lambda x: (op("Erf", x), op("Tanh", x * 1.2)), name="rough_erf", exact=False)
    graph = hr.Graph()
    op("Erf", graph.placeholder("x", "float32", [50]))
    assert not hr.check(graph, "rough_erf")["ok"]
    assert hr.check(graph, "rough_erf", tolerance=0.1)["ok"]


def test_compare_has_the_same_judge():
    @hr.pattern("AddV2", exact=False)
    def drop_addend(node, rewriter):
        return node.inputs[1]

    graph = hr.Graph()
    y = graph.placeholder("x", "float32", [4]) + np.float32([-1e9, 0, 0, 0])
    assert "at index 1" in hr.compare(graph, "drop_addend", fetches=y)["difference"]


@pytest.mark.parametrize(
    ("matched", "rewrite"),
    [
        ("Cumsum", lambda node: op("Cumsum", *node.inputs) if node.attrs["reverse"] else None),
        ("MirrorPad", lambda node: op("Pad", *node.inputs)),
        ("ArgMax", lambda node: op("ArgMin", -node.inputs[0], node.inputs[1]) * 0),
        ("AvgPool", lambda node: op("MaxPool", *node.inputs, **node.attrs)),
        ("FilterDataset", lambda node: node.inputs[0]),
    ],
)
def test_random_graphs_grow_around_the_op_that_a_pass_matches(matched, rewrite):
    hr.pattern(matched, name="around", exact=False)(lambda node, _: rewrite(node))
    assert hr.check(random=20, passes="around")["verdict"] == "differs"


def test_fast_is_cleared_on_random_graphs():
    report = hr.check(random=150, passes="fast")
    assert report["ok"], report
    assert report["rewrites"].keys() >= {"fma_contraction", "inline", "vectorize"}
