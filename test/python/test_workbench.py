import json
from html.parser import HTMLParser

import numpy as np
import pytest

import headrace as hr


def deep_graph():
    """200 nodes with plenty for the default passes to do, and one `x + 0` in the middle."""
    graph = hr.Graph()
    x = graph.placeholder("x", "float32", [None, 4])
    for layer in range(33):
        x = hr.op("Tanh", hr.op("Identity", x) * (graph.constant(1.0) + layer))
        if layer == 20:
            x = -hr.op("AddV2", x, 0, name="planted")
    assert len(graph) > 200
    return graph


@pytest.fixture(autouse=True)
def example_passes(root):
    hr.load_plugin(root / "examples/plugins/passes.py")

    @hr.pattern("AddV2")
    def wrong(node, rewriter):
        x, y = node.inputs
        return x if x.constant is None and y.shape == () and y.constant == 0 else None


def test_check_names_a_planted_rewrite_and_reduces_the_graph(tmp_path, headrace):
    passes = "identity_elimination,constant_folding,wrong,default"
    assert hr.check(deep_graph(), "default")["ok"]
    report = hr.check(deep_graph(), passes, reduce=tmp_path / "small.hr")
    assert (report["ok"], report["pass"], report["node"]) == (False, "wrong", "planted")
    assert report["rewrite"].startswith("planted (AddV2) -> ")
    assert "has -0" in report["difference"] or "not -0" in report["difference"]
    assert len(hr.load(tmp_path / "small.hr")) == report["reduced"]["nodes"] <= 5
    assert hr.check(tmp_path / "small.hr", passes)["inputs"] == "the given feeds"
    assert "planted = " in headrace("run", tmp_path / "small.hr").stdout


def test_inexact_passes_get_a_tolerance_and_exact_ones_beside_them_do_not(root):
    formula = root / "examples/formula.hr"
    report = hr.check(formula, "reciprocal")
    assert (report["ok"], report["exact"]) == (True, False)
    assert 0 < report["worst_error"] < 1e-6
    assert hr.check(formula, "reciprocal", tolerance=1e-12)["pass"] == "reciprocal"
    assert hr.check(formula, "reciprocal,wrong")["pass"] == "wrong"


def test_an_inexact_pass_is_checked_at_its_rewrite_where_the_outputs_hide_it(tmp_path):
    @hr.pattern("Tanh", exact=False)
    def doubled(node, rewriter):
        return hr.op("Tanh", node.inputs[0]) * 2

    graph = hr.Graph()
    hidden = hr.op("Tanh", graph.placeholder("x", "float32", [8, 4]), name="hidden")
    report = hr.check(graph, "doubled", fetches=hidden + 1e6, reduce=tmp_path / "small.hr")
    assert (report["pass"], report["node"], report["reduced"]["nodes"]) == ("doubled", "hidden", 2)


def test_a_sum_that_cancels_does_not_count_against_its_rewrite():
    graph = hr.Graph()
    x, y = (graph.placeholder(name, "float32", [50]) for name in "xy")
    report = hr.check(graph, "fma_contraction", fetches=hr.op("Cos", x * y + -(y * x)))
    assert (report["ok"], report["exact"]) == (True, False)


def test_a_rewrite_in_an_init_run_is_not_fetched_without_its_feeds():
    graph = hr.Graph()
    variable = graph.op("VarHandleOp", dtype="float32")
    start = graph.placeholder("start", "float32", [4])
    init = hr.op("AssignVariableOp", variable, start / 3)
    read = hr.op("ReadVariableOp", variable, dtype="float32")
    report = hr.check(graph, "reciprocal", fetches=read, init=init, init_feeds={start: [1] * 4})
    assert (report["ok"], report["rewrites"]) == (True, {"reciprocal": 1})


def test_check_keeps_integers_small_where_any_op_takes_them_for_sizes():
    graph = hr.Graph()
    hr.op("Tile", graph.constant([1.0]), abs(graph.placeholder("n", "int32", [1])))
    report = hr.check(graph)
    assert (report["ok"], report["failed_trials"]) == (True, 0)


def test_check_sees_variables_elements_and_lost_errors():
    @hr.pattern("Mul")
    def mul_to_add(node, rewriter):
        return node.inputs[0] + node.inputs[1]

    @hr.pattern("FloorDiv")
    def self_division(node, rewriter):
        return rewriter.add("OnesLike", node.inputs[:1])

    graph = hr.Graph()
    variable = graph.op("VarHandleOp", dtype="int32", name="total")
    init = hr.op("AssignVariableOp", variable, 0)
    step = hr.op("AssignAddVariableOp", variable, graph.constant(3) * 5)
    assert "'total' has 24" in hr.check(graph, "mul_to_add", init=init, targets=step)["difference"]
    with pytest.raises(hr.FailedPreconditionError, match="fails on every input"):
        hr.check(graph, "mul_to_add", targets=step)

    numbers = hr.data.Dataset.range(5)
    assert "element 1" in hr.check(numbers.map(lambda x: x * x), "mul_to_add")["difference"]
    lost = hr.check(numbers.map(lambda x: x // x), "self_division")
    assert "division by zero" in lost["difference"]


def test_check_sees_through_unseeded_random_ops():
    @hr.pattern("Mul")
    def drop_factor(node, rewriter):
        return node.inputs[0]

    graph = hr.Graph()
    noise = hr.op("RandomUniform", graph.constant(np.int32([8])), dtype="float32")
    y = hr.op("Identity", noise) * 3.0
    assert hr.check(graph, "default", fetches=y)["ok"]
    assert hr.check(graph, "default,drop_factor", fetches=y)["pass"] == "drop_factor"


def test_check_tries_an_empty_batch():
    @hr.pattern("Size")
    def never_empty(node, rewriter):
        return hr.op("Maximum", node.outputs[0], 1)

    graph = hr.Graph()
    hr.op("Size", graph.placeholder("x", "float32", [None, 2]))
    assert hr.check(graph, "never_empty")["inputs"] == "an empty batch"


def test_random_graphs_clear_right_passes_and_catch_a_wrong_one():
    report = hr.check(random=40, passes="double_negation,default")
    assert report["ok"]
    assert report["rewrites"].keys() >= {"cse", "constant_folding", "double_negation"}
    assert hr.check(random=200, passes="wrong")["pass"] == "wrong"


def test_the_commands_exit_with_one_where_results_differ(root, headrace):
    arguments = [root / "examples/formula.hr", "--plugin", root / "examples/plugins/passes.py"]
    failed = headrace("check", *arguments, "--passes", "drop_zeros", "--json", status=1)
    assert json.loads(failed.stdout)["pass"] == "drop_zeros"
    headrace("check", *arguments, "--passes", "double_negation")
    headrace("check", status=2)


def test_compare_times_nothing_that_is_wrong():
    graph = hr.Graph()
    x = graph.placeholder("x")
    report = hr.compare(graph, "wrong", fetches=x + 0, feeds={x: -0.0})
    assert (report["ok"], report["speedup"]) == (False, None)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_compare_reports_each_cost_apart_and_keeps_names_as_text(tmp_path):
    name = '<script>"&'
    graph = hr.Graph()
    x = hr.op("Identity", graph.placeholder(name + "x", "float32", [1000]), name=name)
    hr.op("Pack", -x, -x)
    report = hr.compare(graph, ablate=True, html=tmp_path / "page.html")
    assert report["interval"][0] < report["speedup"] < report["interval"][1]
    assert [row["pass"] for row in report["ablation"]] == ["cse", "identity_elimination"]
    assert report["baseline"]["optimize_seconds"] == 0 < report["candidate"]["optimize_seconds"]
    assert report["baseline"]["peak_bytes"] - report["candidate"]["peak_bytes"] >= 4000
    page = Page(tmp_path / "page.html")
    assert ("svg" in page.tags, page.tags.count("script"), name in page.text) == (True, 3, True)


def test_a_pipeline_that_ends_is_measured_in_elements(root):
    short = hr.compare(hr.data.Dataset.range(3).filter(lambda x: x > 0))
    assert (short["unit"], short["candidate"]["elements_per_second"] > 0) == ("element", True)
    behind_iterator = hr.sweep(root / "test/data/iterators.pb", fetches="one_shot", threads=[1])
    assert behind_iterator["unit"] == "element"


def test_a_precision_that_time_does_not_allow_gets_a_remedy(root, headrace):
    limits = {"precision": 0.0200001, "seconds": 0}
    report = hr.compare(root / "examples/formula.hr", **limits)
    assert (report["noisy"], report["pairs"]) == (True, 8)
    assert report["precision"] == pytest.approx(report["interval"][1] / report["speedup"] - 1)
    assert "--seconds" in report["advice"]
    flags = [f"--{key}={value}" for key, value in limits.items()]
    assert "--seconds" in headrace("sweep", "generated:wide:2", "--threads", "1", *flags).stdout
    assert "must be over 0.02" in headrace("sweep", "--precision", "5", status=2).stderr


def test_sweep_covers_the_grid(tmp_path):
    report = hr.sweep(
        "generated:wide:4", threads=[1, 3], clients=[1, 2], html=tmp_path / "page.html"
    )
    rows = {(row["threads"], row["clients"]): row for row in report["rows"]}
    assert (report["ok"], list(rows)) == (True, [(1, 1), (3, 1), (1, 2), (3, 2)])
    fastest = max(report["rows"], key=lambda row: row["throughput"])
    leaders = [row for row in report["rows"] if row["interval"][1] >= fastest["interval"][0]]
    assert [report["best"], *(report["rows"][i] for i in report["ties"])] == leaders
    assert report["best_is_clear"] == (len(leaders) == 1)
    assert (rows[1, 1]["threads_used"], rows[1, 2]["threads_used"]) == (1, 2)
    for row in report["rows"]:
        assert 0 < row["median_seconds"] <= row["p99_seconds"]
        assert row["interval"][0] < row["throughput"] < row["interval"][1]
        assert 0 < row["critical_path_seconds"] <= row["bound_seconds"] <= row["work_seconds"]
    assert "polyline" in Page(tmp_path / "page.html").tags


def test_trace_and_profile_name_source_nodes(root, headrace, tmp_path):
    np.save(tmp_path / "x.npy", np.ones((2, 4), np.float32))
    output = headrace(
        *("run", root / "examples/classifier.hr", "--feed", f"x={tmp_path}/x.npy", "--json"),
        *("--trace", tmp_path / "trace.json", "--profile"),
    )
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [event["name"] for event in events if event.get("cat") == "Softmax"] == ["probabilities"]
    profile = json.loads(output.stdout)["profile"]
    calls = {row["name"]: row["calls"] for row in profile["by_op"]}
    assert calls["MatMul"] == calls["MatMul+Mul+AddV2+Relu"] == 1
    assert "norm/rsqrt" in [row["name"] for row in profile["by_node"]]
    assert sum(row["share"] for row in profile["by_node"]) == pytest.approx(1)


def test_a_right_pass_is_not_blamed_for_a_state_between_its_rewrites():
    @hr.graph_pass
    def both_signs(graph, rewriter):
        for node in graph.nodes:
            if node.op == "Neg":
                rewriter.replace(node, node.inputs[0])

    graph = hr.Graph()
    x, y = (graph.placeholder(name, "float32", [50]) for name in "xy")
    _ = -x * -y + 0
    assert hr.check(graph, "both_signs")["ok"]
    assert hr.check(graph, "both_signs,wrong")["pass"] == "wrong"


def test_check_tries_large_integers_and_lone_infinities():
    @hr.pattern("FloorDiv")
    def through_floats(node, rewriter):
        return (node.inputs[0].astype("float32") // 3).astype("int32")

    @hr.pattern("Relu")
    def as_mask(node, rewriter):
        return node.inputs[0] * (node.inputs[0] > 0).astype("float32")

    graph = hr.Graph()
    third = graph.placeholder("i", "int32", [50]) // 3
    hidden = hr.op("Relu", graph.placeholder("x", "float32", [8, 700]) @ np.ones((700, 2))) + 1
    assert not hr.check(graph, "through_floats", fetches=third)["ok"]
    assert not hr.check(graph, "as_mask", fetches=hidden)["ok"]


def test_reduce_makes_constants_and_skips_stages(tmp_path):
    graph = hr.Graph()
    zero = graph.constant(0.0)
    for _ in range(10):
        zero = zero * 2
    _ = graph.placeholder("x", "float32", [50]) + zero
    report = hr.check(graph, "constant_folding,wrong", reduce=tmp_path / "small.hr")
    assert report["reduced"]["nodes"] == 3

    numbers = hr.data.Dataset.from_tensors(-0.0)
    for stage in range(10):
        numbers = numbers.map((lambda x: x + 0) if stage == 5 else (lambda x: x * 1))
    assert hr.check(numbers, "wrong", reduce=tmp_path / "small.hr")["reduced"]["nodes"] <= 5


def test_profile_names_a_pipelines_bottleneck(headrace, tmp_path):
    weights = np.ones((300, 300), np.float32)

    def costly(x):
        scaled = hr.op("Cast", x, DstT="float32") * weights
        return hr.op("Sum", hr.op("MatMul", scaled, scaled), [0, 1])

    dataset = hr.data.Dataset.range(40).filter(lambda x: x > 9).map(costly).shuffle(4)
    dataset.graph.save(tmp_path / "pipeline.hr")
    profile = json.loads(headrace("run", tmp_path / "pipeline.hr", "--profile", "--json").stdout)
    stages = profile["profile"]["by_stage"]
    assert (stages[0]["op"], stages[0]["elements"]) == ("MapDataset", 30)
    assert profile["profile"]["bottleneck"] == stages[0]["name"]
    assert {row["op"]: row["elements"] for row in stages}["RangeDataset"] == 40
    assert sum(row["share"] for row in stages) == pytest.approx(1)
    assert "The bottleneck is" in headrace("run", tmp_path / "pipeline.hr", "--profile").stdout


def test_peak_memory_is_that_of_one_warm_run():
    graph = hr.Graph()
    x = graph.placeholder("x", "float32", [400, 500])
    hr.op("MatMul", x, np.ones((500, 250), np.float32))
    assert 400_000 <= hr.compare(graph, threads=1, seconds=0.1)["baseline"]["peak_bytes"] < 600_000


@pytest.mark.parametrize("command", [hr.compare, hr.sweep])
def test_bad_settings_are_named_before_any_work(command, root, tmp_path):
    model = root / "examples/classifier.hr"
    with pytest.raises(hr.IoError, match="its folder does not exist"):
        command(model, html=tmp_path / "missing/page.html")
    with pytest.raises(hr.InvalidArgumentError, match=r"^the timeout must be positive"):
        command(model, timeout=-1)
