"""Mistakes get an error that names them, and odd names and streams do no harm."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import headrace as hr


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda graph, x: graph.placeholder("y", "float32", [1.5]), "1.5 where an int64"),
        (lambda graph, x: graph.placeholder("y", "float32", 3), "3 where a shape"),
        (lambda graph, x: graph.placeholder("y", None), "'dtype' cannot be None"),
        (lambda graph, x: graph.placeholder("y:0"), "no name for a node"),
        (lambda graph, x: graph.placeholder(3), "name is a string"),
        (lambda graph, x: hr.op("Pack", x, axis=2**70), "where an int64"),
        (lambda graph, x: hr.op("Neg", x, after=["x"]), "takes Nodes and Values"),
        (lambda graph, x: hr.optimize("model.pb"), "expected a Graph"),
        (lambda graph, x: hr.Session(graph, ["cse"]), "passes are a string"),
        (lambda graph, x: hr.Session(graph).run(x, np.ones(3)), "feeds map names"),
        (lambda graph, x: hr.check(random=1, fetches="x"), "does not go with `random`"),
        (lambda graph, x: hr.compare(graph, tolerance=-1), "tolerance cannot be -1"),
        (lambda graph, x: hr.sweep("generated:wide:60000"), "from 1 to 1000"),
    ],
)
def test_a_mistake_is_named_and_leaves_the_graph_alone(mistake, message):
    graph = hr.Graph()
    x = graph.placeholder("x")
    with pytest.raises(TypeError, match=message):
        mistake(graph, x)
    assert len(graph) == 1


def test_names_and_paths_need_not_be_utf8(headrace, tmp_path):
    name = os.fsdecode(b'\xff"</script>\xc3')
    path = tmp_path / os.fsdecode(b"\xfe.hr")
    graph = hr.Graph()
    hr.op("Neg", hr.op("Identity", graph.placeholder(name + "x", "int32", []), name=name), name="y")
    graph.save(path)
    loaded = hr.load(path)
    assert loaded.node("y").inputs[0].node.name == name
    assert hr.Session(loaded).run(name, {loaded.inputs[0]: 3}) == 3
    with pytest.raises(hr.InvalidArgumentError, match="the feed for"):
        hr.Session(loaded).run(name, {loaded.inputs[0]: 0.5})
    shown = '\ufffd"</script>\ufffdx'
    assert json.loads(headrace("info", path, "--json").stdout)["inputs"][0]["name"] == shown
    assert list(hr.compare(loaded, html=path.with_suffix(".html"))["inputs"]) == [shown]
    assert '"</script>' not in path.with_suffix(".html").read_text("utf-8")


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
@pytest.mark.parametrize("arguments", ["--help", "passes", "run generated:filters:1"])
def test_standard_output_that_cannot_be_written_is_an_error(arguments, redirection):
    command = ["sh", "-c", f'"$0" -m headrace {arguments} {redirection}', sys.executable]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (2, "headrace: cannot write to standard output\n")


def test_standard_error_that_cannot_be_written_leaves_the_exit_status():
    command = ["sh", "-c", '"$0" -m headrace info absent.pb 2>/dev/full', sys.executable]
    assert subprocess.run(command).returncode == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "generated:wide:1", "--out", ""], "argument 4 is empty"),
        (["opt", "generated:wide:1", "--threads", "-3"], "a thread count must be"),
        (["check", "--random", "1", "--fetch", "x"], "excludes"),
        (["passes", "--plugin", "faulty.py"], "plugin faulty.py: Traceback"),
    ],
)
def test_a_flag_is_never_ignored(arguments, message, headrace, tmp_path):
    (tmp_path / "faulty.py").write_text("1 / 0")
    assert message in headrace(*arguments, status=2, cwd=tmp_path).stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGPIPE])
def test_a_run_that_is_ended_leaves_no_files(number, tmp_path):
    command = [sys.executable, "-m", "headrace", "run", "generated:filters:1", "--out", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(number)
        process.stdout.read()
    assert (process.returncode, os.listdir(tmp_path)) == (-number, [])


def test_a_pipeline_keeps_its_own_copy_of_a_feed():
    graph = hr.Graph()
    rows = graph.placeholder("rows", "int64", [1000])
    values = np.arange(1000)
    elements = iter(hr.data.Dataset.from_tensor_slices(rows).elements({rows: values}))
    values[:] = 0
    del graph, rows, values
    assert list(elements) == list(range(1000))


@pytest.mark.parametrize("command", [hr.check, hr.compare, hr.sweep])
def test_a_graph_that_computes_nothing_gets_no_verdict(command):
    graph = hr.Graph()
    graph.placeholder("x")
    with pytest.raises(hr.InvalidArgumentError, match="nothing to run"):
        command(graph)


@pytest.mark.parametrize(
    "arguments",
    [
        "run generated:wide --trace missing/trace.json",
        "compare generated:wide --html missing/page.html",
        "check --random 1 --reduce missing/small.hr",
        "prove --passes simplify --reduce missing/small.hr",
    ],
)
def test_a_missing_folder_is_named_before_any_work(headrace, tmp_path, arguments):
    done = headrace(*arguments.split(), status=2, cwd=tmp_path)
    assert "its folder does not exist" in done.stderr and not done.stdout


@pytest.mark.parametrize("command", [hr.check, hr.compare, hr.profile])
def test_a_variable_without_a_value_points_to_init(command):
    graph = hr.Graph()
    hr.op("Neg", graph.op("VariableV2", name="v", dtype="float32", shape=[2]))
    with pytest.raises(hr.Error, match="'v' has not been initialized; name its initializer"):
        command(graph)


def test_sweep_takes_single_counts_and_times_each_setting_once():
    report = hr.sweep("generated:deep:2", threads=[1, 2, 1], clients=2, seconds=0.1)
    assert [(row["threads"], row["clients"]) for row in report["rows"]] == [(1, 2), (2, 2)]
