"""`check`, `prove` and `compare` on thread pools, process pools and a Dask cluster."""

import itertools
import multiprocessing
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import headrace as hr


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "processes": True}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=2, **options) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client.get_executor()


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.fixture(scope="module")
def threads():
    with ThreadPoolExecutor(3) as pool:
        yield pool


@pytest.fixture(params=["threads", "processes", "cluster"])
def executor(request):
    return request.getfixturevalue(request.param)


def graph_of(function):
    graph = hr.Graph()
    function(graph.placeholder("x", "float32", [4]))
    return graph


def define_halving(factor):
    @hr.pattern("RealDiv", name="sent_halving")
    def _(node, rewriter):
        x, divisor = node.inputs
        return x * factor if np.array_equal(divisor.constant, 2) else None


def test_a_bad_model_costs_the_others_nothing(executor, root, monkeypatch):
    monkeypatch.chdir(root / "examples")
    graph = graph_of(lambda x: x * 1.0 + 2.0)
    [x], [y] = graph.inputs, graph.outputs
    models = [
        "classifier.hr",
        "missing.hr",
        {"graph": graph, "feeds": {x: np.ones(4, np.float32)}, "fetches": y},
        {"graph": graph, "feeds": {x: threading.Lock()}},
        hr.data.Dataset.range(5).map(lambda n: n * 2),
    ]
    reports = hr.check(models, executor=executor)
    assert [report["verdict"] for report in reports] == ["ok", "error", "ok", "error", "ok"]
    assert "missing.hr" in reports[1]["error"]
    assert reports[::2] == hr.check(models)[::2]
    with pytest.raises(hr.NotFoundError, match="nowhere"):
        hr.check(graph, fetches="nowhere", executor=executor)


def test_a_pass_that_is_defined_again_is_sent_again(executor, tmp_path):
    graph, file = graph_of(lambda x: x / 2.0), tmp_path / "small.hr"
    for factor, verdict in ((0.5, "ok"), (0.25, "differs")):
        define_halving(factor)
        assert hr.check(graph, "sent_halving", reduce=file, executor=executor)["verdict"] == verdict
    assert len(hr.load(file)) > 0


@pytest.mark.filterwarnings("ignore:overflow")
def test_ops_rules_and_plugins_reach_the_workers(executor, root):
    hr.load_plugin(root / "examples/plugins/passes.py")

    @hr.numpy_op
    def sent_double(x):
        return x + x

    @hr.composite
    def sent_quadruple(x):
        return sent_double(sent_double(x))

    @hr.rule(group="sent_rules", dtypes="float32")
    def fold(a):
        return sent_quadruple(a), a * 4.0

    graph = graph_of(lambda x: hr.op("Neg", -sent_quadruple(x)))
    report = hr.check(graph, "sent_rules,double_negation", executor=executor)
    assert (report["verdict"], len(report["rewrites"])) == ("ok", 2)


def test_a_pass_that_cannot_be_sent_is_not_mistaken_for_its_forerunner(processes):
    graph = graph_of(lambda x: x / 2.0)
    define_halving(0.5)
    assert hr.check(graph, "sent_halving", executor=processes)["ok"]
    define_halving(threading.Lock())
    with pytest.raises(hr.FailedPreconditionError, match=r"'sent_halving' cannot be sent.*lock"):
        hr.check(graph, "sent_halving", executor=processes)
    assert hr.check(graph, executor=processes)["ok"]


def test_random_graphs_give_the_same_report(executor, tmp_path):
    def without_counts_that_follow_the_clock(report):
        return {
            key: report.get(key) for key in ("verdict", "graphs", "rewrites", "pass", "reduced")
        }

    @hr.graph_pass
    def sent_no_tanh(graph, rewriter):
        for node in graph.nodes:
            if node.op == "Tanh":
                rewriter.replace(node, node.inputs[0])

    for passes in ("default", "sent_no_tanh"):
        reports = [
            hr.check(random=55, passes=passes, reduce=tmp_path / "small.hr", executor=where)
            for where in (None, executor)
        ]
        assert reports[0].keys() == reports[1].keys()
        first, second = map(without_counts_that_follow_the_clock, reports)
        assert first == second
    assert first["verdict"] == "differs"


def test_proofs_give_the_same_report(executor, tmp_path):
    hr.rule(lambda a: (hr.op("Neg", -a), a), name="sent_right", dtypes="int8")
    hr.rule(lambda a: (abs(a), a), name="sent_wrong", dtypes="int8")
    files = tmp_path / "here.hr", tmp_path / "there.hr"
    report = hr.prove("sent_right,sent_wrong", reduce=files[0])
    assert hr.prove("sent_right,sent_wrong", reduce=files[1], executor=executor) == report
    assert files[0].read_text() == files[1].read_text()
    reports = hr.prove(["sent_wrong", "sent_right"], executor=executor)
    assert [report["verdict"] for report in reports] == ["wrong", "exact"]


def test_a_timing_runs_alone(cluster, tmp_path):
    log = tmp_path / "log"

    @hr.numpy_op
    def sent_log(x, *, job=0):
        with log.open("a") as file:
            file.write(f"{job}\n")
        time.sleep(0.001)
        return x

    graphs = [graph_of(lambda x, job=job: sent_log(x, job=job)) for job in range(6)]
    with ThreadPoolExecutor(1) as beside:
        checks = beside.submit(hr.check, graphs[2:], executor=cluster)
        timings = hr.compare(graphs[:2], executor=cluster)
    assert all("speedup" in report for report in timings)
    assert all(report["ok"] for report in checks.result())
    turns = [job for job, _ in itertools.groupby(log.read_text().split())]
    assert turns.count("0") == turns.count("1") == 1


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pass_in_a_main_module_that_has_no_file(method):
    pytest.importorskip("cloudpickle")
    script = f"""
import concurrent.futures, multiprocessing
import headrace as hr
with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context({method!r})) as pool:
    pool.submit(int).result()
    @hr.rule(dtypes="float32")
    def twice(a):
        return a + a, a * 2.0
    assert hr.check(random=5, passes="twice", executor=pool)["ok"]
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_mistakes_in_the_call_are_raised(threads):
    graph = graph_of(abs)
    with pytest.raises(hr.NotFoundError, match="csee"):
        hr.check([graph], "csee", executor=threads)
    with pytest.raises(TypeError, match="its own file"):
        hr.compare([graph, graph], html="report.html")
    with pytest.raises(TypeError, match='needs the key "graph"'):
        hr.check([{"fetches": "x"}])
    with pytest.raises(TypeError, match="executor, not int"):
        hr.check([graph], executor=4)
    assert hr.check([], executor=threads) == []


def test_a_graph_pickles_with_its_signatures(root):
    graph = hr.optimize(hr.load(root / "test/data/saved_models/functions"))
    copy = pickle.loads(pickle.dumps(graph))
    assert (str(copy), copy.pass_report) == (str(graph), graph.pass_report)
    assert copy.signature().inputs.keys() == graph.signature().inputs.keys()
