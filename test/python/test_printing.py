"""What is printed for a person is short, and what is written for a program is whole."""

import json
import os
import pickle
import pty
import subprocess
import sys

import numpy as np
import pytest

import headrace as hr

WEIGHTS = np.arange(5000, dtype=np.float32)


@pytest.fixture
def weighted():
    graph = hr.Graph()
    hr.op("Mul", graph.placeholder("x", "float32", [5000]), graph.constant(WEIGHTS, name="w"))
    return graph


def weights_of(graph):
    return graph.node("w").attrs["value"]


def test_printing_cuts_large_constants_short(weighted, capsys):
    weighted.constant(b"a" * 9000)
    print(weighted)
    text = capsys.readouterr().out
    assert "w = Const() value=float32<5000>[0,1,2,3,4,5,6,7,...]\n" in text
    assert len(text) < 700
    with pytest.raises(hr.InvalidArgumentError, match=r"cut short; Graph.to_text\(\)"):
        hr.Graph.from_text(text)
    with pytest.raises(hr.InvalidArgumentError):
        hr.Graph.from_text(text.partition("#")[0])


def test_a_graph_with_small_constants_is_printed_whole():
    graph = hr.Graph()
    graph.constant(WEIGHTS[:100])
    assert str(graph) == graph.to_text()
    assert ",98,99]" in str(graph)


def test_its_text_and_its_pickle_are_whole(weighted):
    np.testing.assert_array_equal(weights_of(hr.Graph.from_text(weighted.to_text())), WEIGHTS)
    np.testing.assert_array_equal(weights_of(pickle.loads(pickle.dumps(weighted))), WEIGHTS)


def test_opt_cuts_constants_short_only_on_a_terminal(weighted, headrace, tmp_path):
    weighted.save(tmp_path / "model.hr")
    piped = headrace("opt", tmp_path / "model.hr").stdout
    np.testing.assert_array_equal(weights_of(hr.Graph.from_text(piped)), WEIGHTS)
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "headrace", "opt", tmp_path / "model.hr"]
    with subprocess.Popen(command, stdout=terminal), open(screen, "rb") as reader:
        os.close(terminal)
        lines = [reader.readline() for _ in range(4 + 1)]
    assert b"[0,1,2,3,4,5,6,7,...]" in b"".join(lines)
    assert lines[-1].startswith(b"# Constants are cut short")


def test_long_changes_are_shown_once_each_with_a_count(headrace, tmp_path):
    graph = hr.Graph()
    x = graph.placeholder("x", "float32", [4])
    for layer in range(300):
        x = hr.op("Identity", x, name=f"layer_{layer}/same")
        x = hr.op("Sin", x, name=f"layer_{layer}/sine")
    graph.save(tmp_path / "deep.hr")
    command = ("opt", tmp_path / "deep.hr", "--passes", "identity_elimination", "--print-changes")
    text = headrace(*command).stdout
    assert text.startswith(
        "=== identity_elimination\n300 x Identity -> an existing value\n"
        "  first at layer_0/same\n  - same = Identity(x)\n"
    )
    assert len(text) < 500
    [change] = json.loads(headrace(*command, "--json").stdout)["changes"]
    assert change["diff"].count("= Identity(") == 300


def test_the_changes_of_a_keras_model_fit_a_few_screens(root, headrace):
    text = headrace("opt", root / "examples/encoder", "--print-changes").stdout
    assert "=== reduction_fusion\n" in text
    assert len(text) < 12_000
