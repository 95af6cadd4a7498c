"""The parts of the GPU's race that need neither a GPU nor the peers."""

import json

import pytest

from bench.gpu_race.headrace_side import headrace_side
from bench.gpu_race.report import Report, Result
from bench.gpu_race.rows import all_rows
from bench.gpu_race.timeline import NoDeviceTime, busy_seconds

SMALL = ("16x250", " 4,096", "64x64x64", "[512, 2048] with", "32,768 into 1,000")
SMALL_ROWS = [row for row in all_rows() if any(size in row.name for size in SMALL)]


@pytest.mark.parametrize("row", SMALL_ROWS, ids=lambda row: row.name)
def test_the_check_takes_our_results_and_refuses_others(row):
    problem = row.make_problem()
    check = problem.make_check()
    results = headrace_side(problem, "cpu").results()
    check(results)
    wrong = results[-1].copy()
    wrong.flat[-1] = not wrong.flat[-1] if wrong.dtype == bool else wrong.flat[-1] + 1
    with pytest.raises(AssertionError):
        check([*results[:-1], wrong])


def trace(*events):
    keys = ("cat", "name", "ts", "dur")
    return {"traceEvents": [dict(zip(keys, event, strict=True)) for event in events]}


def test_device_time_counts_overlaps_once_and_leaves_out_gaps_and_the_host():
    events = trace(
        ("kernel", "mark", 50, 1),
        ("cuda_runtime", "launch", 0, 90),
        ("kernel", "mark", 1, 1),
        ("kernel", "a", 10, 10),
        ("kernel", "b", 12, 2),
        ("gpu_memcpy", "c", 15, 10),
        ("gpu_memset", "d", 40, 3),
        ("kernel", "a", 60, 5),
        ("kernel", "mark", 70, 1),
    )
    assert busy_seconds(events, 2) == pytest.approx([18e-6, 5e-6])
    with pytest.raises(NoDeviceTime, match="lost"):
        busy_seconds(events, 3)
    with pytest.raises(NoDeviceTime, match="CUPTI"):
        busy_seconds(trace(("cuda_runtime", "launch", 0, 90)), 2)


def test_the_report_takes_each_rows_fastest_peer_and_shows_what_is_missing(tmp_path):
    machine = {"device": "card", "copy_bytes_per_second": 400, "streaming_bytes": 100}
    refused = {"device time": "refused"}
    rows = [
        Result("g", "small", 10, {"latency": {"Headrace": 1, "A": 8, "B": 9}}, refused),
        Result("g", "large", 400, {"latency": {"Headrace": 2, "A": 5, "B": 1}}, refused),
        Result("g", "wrong", errors={"Headrace": "off by 1"}),
    ]
    report = Report(machine, rows)
    assert report.headline() == (
        "latency: geomean 2.00x, worst 0.50x, 2 of 3 rows; device time: skipped; 1 errors"
    )
    report.write(tmp_path)
    written = json.loads((tmp_path / "race.json").read_text())["rows"]
    assert [row["bandwidth_share"]["latency"] for row in written] == [None, 0.5, None]
    text = (tmp_path / "race.md").read_text("utf-8")
    assert "device time of some rows: refused" in text
    assert "Headrace failed on wrong: off by 1" in text
