"""The parts of the GPU's race that need neither a GPU nor the peers."""

import json
import subprocess
import sys

import pytest

from bench.gpu_race.counters import METRICS, NoCounters, kernels_between_markers
from bench.gpu_race.headrace_side import headrace_side
from bench.gpu_race.launches import launches_per_run
from bench.gpu_race.report import Report, Result
from bench.gpu_race.rows import MODEL_GROUPS, ModelSettings, all_rows
from bench.gpu_race.timeline import NoDeviceTime, busy_seconds, work_of_blocks

SMALL = ("16x250", " 4,096", "64x64x64", "[512, 2048] with", "32,768 into 1,000")
SMALL_ROWS = [
    row
    for row in all_rows(ModelSettings("float32", tokens=5, is_tiny=True))
    if row.group in MODEL_GROUPS or any(size in row.name for size in SMALL)
]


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
    assert list(map(busy_seconds, work_of_blocks(events, 2))) == pytest.approx([18e-6, 5e-6])
    with pytest.raises(NoDeviceTime, match="lost"):
        work_of_blocks(events, 3)
    with pytest.raises(NoDeviceTime, match="CUPTI"):
        work_of_blocks(trace(("cuda_runtime", "launch", 0, 90)), 2)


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
    report.write(tmp_path / "race")
    written = json.loads((tmp_path / "race.json").read_text())["rows"]
    assert [row["bandwidth_share"]["latency"] for row in written] == [None, 0.5, None]
    text = (tmp_path / "race.md").read_text("utf-8")
    assert "device time of some rows: refused" in text
    assert "Headrace failed on wrong: off by 1" in text


def test_launches_that_look_the_same_are_added_up_for_one_run():
    def kernel(grid, microseconds):
        return {"name": "void k", "dur": microseconds, "args": {"grid": grid, "stream": 7}}

    copy = {"name": "Memcpy DtoH", "dur": 1, "args": {"bytes": 64}}
    assert launches_per_run([copy, kernel([2], 3), kernel([8], 20), kernel([2], 5)], 2) == [
        {"name": "k", "µs": 10, "grid": [8], "count": 0.5},
        {"name": "k", "µs": 4, "grid": [2], "count": 1},
        {"name": "Memcpy DtoH", "µs": 0.5, "bytes": 64, "count": 0.5},
    ]


NCU_LOG = f"""==PROF== Connected to process 1
"ID","Kernel Name","{METRICS["ns"]}","{METRICS["SM %"]}"
"","","ns","%"
"0","mark<4, char>()","900","1"
"1","ours","12,345","n/a"
"2","mark<4, char>()","900","1"
"3","theirs","6,000","71.50"
"4","mark<4, char>()","900","1"
"5","unfinished","1","1"
"""


def test_counters_are_shared_out_by_the_markers():
    runs = kernels_between_markers(NCU_LOG)
    assert [[(x["name"], x["ns"], x["SM %"]) for x in run] for run in runs] == [
        [("ours", 12345, None)],
        [("theirs", 6000, 71.5)],
    ]
    with pytest.raises(NoCounters, match="no kernel"):
        kernels_between_markers("==WARNING== No kernels were profiled.")


@pytest.fixture
def profile(tmp_path, root):
    """Profiles a race of two rows, with a stand-in for ncu that writes the given log."""

    def row(name, ours):
        seconds = {"device time": {"Headrace": ours, "A": 9e-6, "B": 6e-6}}
        launches = {"Headrace": [{"name": f"{name}_kernel", "grid": [4, 1, 1], "registers": 40}]}
        return Result("g", name, 1, seconds, launches=launches)

    machine = {"device": "card", "copy_bytes_per_second": 400, "streaming_bytes": 100}
    Report(machine, [row("wins", 3e-6), row("loses", 12e-6)]).write(tmp_path / "race")
    ncu = tmp_path / "ncu"
    ncu.write_text(
        '#!/bin/sh\necho "$@" >"$0.call"\n'
        'until [ "$1" = --log-file ]; do shift; done; cp "$0.log" "$2"\n'
    )
    ncu.chmod(0o755)

    def run(log, *arguments):
        (tmp_path / "ncu.log").write_text(log)
        program = [sys.executable, "-m", "bench.gpu_race.profile", tmp_path / "race.json"]
        command = [*program, f"--out={tmp_path}", f"--ncu={ncu}", *arguments]
        done = subprocess.run(command, cwd=root, capture_output=True, text=True)
        return done.returncode, done.stdout.strip()

    return run


def test_the_profile_counts_us_and_the_fastest_peer_on_losing_rows(profile, tmp_path):
    assert profile(NCU_LOG) == (0, "kernels of 1 rows; counters of 1")
    text = (tmp_path / "profile.md").read_text("utf-8")
    assert "| Headrace | loses_kernel | 4x1x1 | 40 |" in text
    assert "| B | theirs | 6,000 | 71.50 |" in text
    assert "wins" not in text
    assert "--clock-control none" in (tmp_path / "ncu.call").read_text()


def test_the_profile_takes_named_rows_and_says_what_it_skips(profile, tmp_path):
    refusal = "==ERROR== Failed to initialize the profiler"
    assert profile(refusal, "--only=wins") == (0, f"kernels of 1 rows; counters skipped: {refusal}")
    assert "wins_kernel" in (tmp_path / "profile.md").read_text("utf-8")
    assert profile(NCU_LOG, "--only=other") == (77, "no row with a device time matches 'other'")
