"""The bundle's sweep over cores."""

import json

import numpy as np
import pytest

import headrace as hr
from bench.cores.report import Report, Result, core_counts
from bench.cores.workloads import UPDATES, WORKLOADS

BY_TITLE = {workload.title: workload for workload in WORKLOADS}


def test_the_counts_double_and_end_with_all_the_cores():
    assert core_counts(16) == [1, 2, 4, 8, 16]
    assert core_counts(6) == [1, 2, 4, 6]


@pytest.mark.parametrize(
    ("name", "total"), [("Separate variables", 1), ("One contended variable", UPDATES)]
)
def test_a_run_makes_every_update(name, total):
    arguments = BY_TITLE[f"{name}, by clients"].make_arguments()
    graph = arguments["graph"]
    read = hr.op("ReadVariableOp", graph.value("counter0"), dtype="int64")
    session = hr.Session(graph, arguments["passes"])
    session.run(targets=arguments["init"])
    session.run(targets=arguments["targets"])
    np.testing.assert_array_equal(session.run(read), total)


def test_clients_get_one_thread_each():
    workload = BY_TITLE["One contended variable, by clients"]
    result = Result(workload, workload.sweep([1, 2]))
    assert [(row["threads"], row["clients"]) for row in result.sweep["rows"]] == [(1, 1), (1, 2)]
    assert result.efficiencies()[1] == 1


def swept(title, speedups):
    workload = BY_TITLE[title]
    rows = [{workload.axis: count, "throughput": 100 * x} for count, x in speedups.items()]
    return Result(workload, {"ok": True, "rows": rows})


def test_a_goal_is_judged_on_16_cores_only(tmp_path):
    assert swept("Wide graph, by threads", {1: 1, 2: 2}).verdict().endswith("too few cores to tell")
    results = [
        swept("Wide graph, by threads", {1: 1, 2: 2, 4: 4, 8: 7.2, 16: 12.8}),
        swept("Separate variables, by clients", {1: 1, 2: 1, 4: 1, 8: 2, 16: 4}),
        Result(WORKLOADS[-1]),
    ]
    report = Report({"processor": "Xeon", "cores": 16, "physical_cores": 8}, results)
    assert [result.verdict() for result in results] == [
        "75% on 16: met",
        "75% on 16: missed",
        "skipped: out of time",
    ]
    assert report.headline() == (
        "efficiency on 16 cores: Wide graph 80%, Separate variables 25%, 2 of 3 workloads"
    )
    report.write(tmp_path)
    assert "| 10,000 | 100% | 100% | 90% | 80% |" in (tmp_path / "cores.md").read_text("utf-8")
    assert json.loads((tmp_path / "cores.json").read_text())["rows"][1]["efficiency"]["16"] == 0.25
