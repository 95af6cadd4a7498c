"""Rewrite rules: what they match, what they say of near misses, and what they refuse."""

import json

import numpy as np
import pytest

import headrace as hr

RNG = np.random.default_rng(1)


@hr.rule(dtypes=["float32"], exact=False)
def factor(a, b, c):
    return a * b + a * c, a * (b + c)


@hr.rule(where=lambda q, k, v: q.shape == k.shape == v.shape)
def merge_three(x, q, k, v):
    joined = x @ hr.op("ConcatV2", q, k, v, 1)
    return (x @ q, x @ k, x @ v), hr.op("Split", 1, joined, num_split=3)


def inputs(graph, names, shape=(4,), dtype="float32"):
    return [graph.placeholder(name, dtype, shape) for name in names]


def ops_after(graph, passes, **options):
    """Checks the passes too, unless they leave the graph alone."""
    result = hr.optimize(graph, passes, **options)
    fired = any(stats.rewrites for stats in result.pass_report)
    assert hr.check(graph, passes, **options)["verdict"] == ("ok" if fired else "untested")
    return result.op_counts


@pytest.mark.parametrize(
    "build",
    [
        lambda a, b, c: a * b + a * c,
        lambda a, b, c: b * a + a * c,
        lambda a, b, c: hr.op("Add", c * a, b * a),
        lambda a, b, c: b * 3 + c * 3,
        lambda a, b, c: a * a + a * a,
    ],
)
def test_operands_match_in_either_order(build):
    graph = hr.Graph()
    assert ops_after(graph, "factor", fetches=build(*inputs(graph, "abc")))["Mul"] == 1


def test_strings_do_not_commute():
    hr.rule(lambda a, b: ((a + b) + a, a + (b + a)), name="regroup")
    graph = hr.Graph()
    a, b = inputs(graph, "ab", dtype="string")
    assert hr.check(graph, "regroup", fetches=(b + a) + a)["verdict"] == "untested"
    assert hr.check(graph, "regroup", fetches=(a + b) + a)["verdict"] == "ok"


def test_an_intermediate_with_other_uses_stays_for_those():
    hr.rule(factor, name="factor_alone", exact=False, sole_use=True)
    graph = hr.Graph()
    a, b, c = inputs(graph, "abc")
    product = a * b
    fetches = [product + a * c, product]
    assert hr.optimize(graph, "factor", fetches=fetches).pass_report[0].rewrites == 1
    assert ops_after(graph, "factor", fetches=fetches)["Mul"] == 2
    assert hr.optimize(graph, "factor_alone", fetches=fetches).pass_report[0].rewrites == 0


def test_several_results_are_replaced_together():
    graph = hr.Graph()
    [x] = inputs(graph, "x", [None, 6])
    q, k, v = (x @ RNG.normal(size=(6, 5)) for _ in range(3))
    other = x @ RNG.normal(size=(6, 2))
    counts = ops_after(graph, "merge_three,constant_folding", fetches=[q * k, v, other])
    assert (counts["MatMul"], counts["Split"], counts["ConcatV2"]) == (2, 1, 0)
    merged = hr.optimize(graph, "merge_three", fetches=[q * k * v])
    [split] = [node for node in merged.nodes if node.op == "Split"]
    assert set(split.origins) >= {q.node.name, k.node.name, v.node.name}


def test_results_that_depend_on_each_other_are_not_merged():
    graph = hr.Graph()
    x, q, k = inputs(graph, "xqk", [4, 4])
    assert ops_after(graph, "merge_three", fetches=[x @ hr.op("Tanh", x @ q), x @ k])["MatMul"] == 3


def test_attributes_are_literal_default_or_a_parameter():
    @hr.rule
    def flip(a, b, flipped):
        before = hr.op("MatMul", a, hr.op("Transpose", b, [1, 0]), transpose_b=flipped)
        return before, hr.op("MatMul", a, b, transpose_b=not flipped)

    for attrs, transposes in [({}, 0), ({"transpose_b": True}, 0), ({"transpose_a": True}, 1)]:
        graph = hr.Graph()
        a, b = inputs(graph, "ab", [3, 3])
        y = hr.op("MatMul", a, hr.op("Transpose", b, [1, 0]), **attrs)
        assert ops_after(graph, "flip", fetches=y)["Transpose"] == transposes


def test_the_second_side_can_use_shapes_and_constants():
    @hr.rule(exact=False, where=lambda c: c.constant != 0)
    def mean_over(x, c):
        return hr.op("Mean", x, [-1]) / c, hr.op("Sum", x, [-1]) * (1 / c.constant / x.shape[-1])

    for shape, axis, means in [
        ([None, 5], 1, 0),
        ([3, 5], [-1], 0),
        ([3, None], -1, 1),
        ([3, 5], 0, 1),
    ]:
        graph = hr.Graph()
        y = hr.op("Mean", *inputs(graph, "x", shape), axis) / 3
        assert ops_after(graph, "mean_over", fetches=y)["Mean"] == means
    graph = hr.Graph()
    x, c = inputs(graph, "xc", [1])
    assert ops_after(graph, "mean_over", fetches=hr.op("Mean", x, [-1]) / c)["Mean"] == 1


def test_two_open_sizes_are_equal_only_if_they_are_one():
    @hr.rule(exact=False, where=lambda a, b: a.shape == b.shape)
    def sum_apart(a, b):
        return hr.op("Sum", a + b, [0]), hr.op("Sum", a, [0]) + hr.op("Sum", b, [0])

    graph = hr.Graph()
    a, b = inputs(graph, "ab", [None, 4])
    assert ops_after(graph, "sum_apart", fetches=hr.op("Sum", a + b, [0]))["Sum"] == 1
    assert ops_after(graph, "sum_apart", fetches=hr.op("Sum", a + abs(a), [0]))["Sum"] == 2


def test_a_number_matches_no_constant_that_broadcasts():
    hr.rule(lambda x: (x * 2, x + x), name="double")
    for shape, products in [((), 0), ((4,), 0), ((3, 4), 1)]:
        graph = hr.Graph()
        y = inputs(graph, "x")[0] * np.full(shape, 2.0)
        assert ops_after(graph, "double", fetches=y)["Mul"] == products


def test_explain_says_where_a_near_match_failed(headrace, tmp_path):
    plugin = tmp_path / "rules.py"
    plugin.write_text(
        "import headrace as hr\n"
        "hr.rule(lambda a, b, c: (a * b + a * c, a * (b + c)), name='f', dtypes=['float32'])"
    )
    graph = hr.Graph()
    a, b, c, d = inputs(graph, "abcd")
    [i] = inputs(graph, "i", dtype="int32")
    for name, x, y in [
        ("p", a * b, c * d),
        ("q", a * b, a - c),
        ("r", i * i, i * i),
        ("s", a * b, c * a),
    ]:
        hr.op("AddV2", x, y, name=name)
    graph.save(tmp_path / "graph.hr")
    output = headrace(
        "opt", tmp_path / "graph.hr", "--plugin", plugin, "--passes", "f", "--explain"
    ).stdout
    for text in [
        "a would be both 'a' and 'c'",
        "is Sub, and not Mul(a, c)",
        "not for int32",
        "by rule 'f'",
    ]:
        assert text in output


def test_rules_of_a_group_and_of_simplify_can_be_listed_and_turned_off(headrace):
    hr.rule(lambda x: (x + x, x * 2), name="twice", group="mine")
    hr.rule(lambda x: (x * x, hr.op("Square", x)), name="squared", group="mine")
    graph = hr.Graph()
    [x] = inputs(graph, "x")
    _ = x + x, x * x, -(-x) * 1  # noqa: B002
    assert (ops_after(graph, "mine")["AddV2"], ops_after(graph, "mine,-mine.twice")["AddV2"]) == (
        0,
        1,
    )
    assert ops_after(graph, "mine.twice")["Square"] == 0
    assert (
        ops_after(graph, "default")["Neg"]
        == 0
        < ops_after(graph, "default,-simplify.neg_neg")["Neg"]
    )
    with pytest.raises(hr.NotFoundError, match="did you mean 'neg_neg'"):
        hr.optimize(graph, "default,-simplify.negneg")
    listed = {x["name"]: x["rules"] for x in json.loads(headrace("passes", "--json").stdout)}
    assert listed["simplify"]["mul_one"] == "Mul(x, 1) -> x"


def test_many_rules_fire_in_the_order_given():
    def step(k):
        return hr.rule(lambda x: (x + k, x + (k + 1)), name=f"step_{k}")

    for k in range(1000):
        step(k)
    graph = hr.Graph()
    y = inputs(graph, "x", dtype="int32")[0] + 990
    for order, wanted in [(range(1000), 1000), (range(999, -1, -1), 991)]:
        session = hr.Session(graph, ",".join(f"step_{k}" for k in order))
        assert session.run(y, {"x": [0] * 4})[0] == wanted


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a: a + a, "returns two expressions"),
        (lambda a, b: (-a, b), "'b' is not in what it matches"),
        (lambda a: (a, -a), "must be an op"),
        (lambda a: (a * a.shape[0], a), "test those in `where`"),
        (lambda a, b: ((-a, -b), (a, b)), "must share a variable"),
        (lambda a: (hr.op("Reluu", a), a), "did you mean 'Relu'"),
        (lambda a: (hr.op("Sum", a, 0, keepdims=True), a), "did you mean 'keep_dims'"),
        (lambda a: (-a, a if a > 0 else -a), "put conditions into `where`"),
    ],
)
def test_a_malformed_rule_is_refused_when_it_is_defined(function, message):
    with pytest.raises((hr.Error, TypeError), match=message):
        hr.rule(function, name="malformed")


def test_an_op_with_several_outputs_can_be_replaced():
    @hr.rule(where=lambda a, b: a.shape == b.shape)
    def split_of_concat(a, b):
        return hr.op("Split", 0, hr.op("ConcatV2", a, b, 0), num_split=2), (a, b)

    @hr.rule(dtypes=["int32"])
    def top_one(x):
        return hr.op("TopKV2", x, 1)[0], hr.op("Max", x, [-1], keep_dims=True)

    graph = hr.Graph()
    a, b = inputs(graph, "ab", [2, 3], "int32")
    first, second = hr.op("Split", 0, hr.op("ConcatV2", a, b, 0), num_split=2)
    values, places = hr.op("TopKV2", first - second, 1)
    passes = "split_of_concat,top_one"
    assert ops_after(graph, passes, fetches=-values).keys().isdisjoint({"Split", "TopKV2"})
    assert ops_after(graph, "top_one", fetches=[values, places])["TopKV2"] == 1
    assert hr.prove(passes, timeout=0.5)["verdict"] == "exact"


def test_a_composite_has_its_several_outputs_in_a_rule():
    halves = hr.composite(lambda x: (x * 0.5, x - x * 0.5), name="halves")
    hr.rule(lambda x: (halves(x)[0], x * 0.5), name="first_half")
    graph = hr.Graph()
    assert ops_after(graph, "first_half", fetches=-halves(*inputs(graph, "x"))[0])["halves"] == 0
