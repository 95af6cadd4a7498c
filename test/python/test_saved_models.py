"""On the models that test/data/record_saved_models.py writes."""

import json
from pathlib import Path

import numpy as np
import pytest

import headrace as hr

MODELS = Path(__file__).parents[1] / "data" / "saved_models"
FUNCTIONS = str(MODELS / "functions")
INIT_OP = str(MODELS / "init_op")


def test_runs_signatures_by_their_names():
    graph = hr.load(FUNCTIONS)
    assert set(graph.signatures) == {"path", "serving_default"}
    assert graph.signature().inputs["x"].shape == (None, 2)
    session = hr.Session(graph)
    for calls in (11, 12):
        outputs = session.run_signature(x=[[1, 1]])
        assert (outputs["y"].tolist(), outputs["calls"]) == ([[4, 6]], calls)
    assert Path(session.run_signature("path")["path"].decode()).read_text() == "a\nb\n"
    with pytest.raises(TypeError, match="no input 'z'; it has x"):
        session.run_signature(z=1)
    with pytest.raises(hr.NotFoundError, match="it has path, serving_default"):
        session.run_signature("serve")


def test_takes_tags():
    assert hr.Session(hr.load(INIT_OP, ["gpu", "train"])).run("five") == 5
    with pytest.raises(hr.NotFoundError, match="no meta graph has the tags 'gpu'"):
        hr.load(INIT_OP, "gpu")


def test_optimize_keeps_the_signature():
    frozen = hr.optimize(hr.load(INIT_OP), "freeze,default", signature="scale")
    assert "VariableV2" not in frozen.op_counts
    assert hr.Session(frozen).run_signature(values=[10])["scaled"].tolist() == [63]


def test_check_and_compare_start_from_the_restored_values():
    report = hr.check(FUNCTIONS, "freeze,default")
    assert report["ok"] and report["failed_trials"] == 0 and report["rewrites"]["freeze"] > 0
    feeds = {"values": np.float32([1])}
    assert hr.compare(INIT_OP, "freeze,default", signature="scale", feeds=feeds)["ok"]


def test_info_lists_signatures(headrace):
    text = headrace("info", FUNCTIONS).stdout
    assert "signature serving_default:\n  input   x  float32[?,2]  (serving_default_x:0)\n" in text
    assert "saver_filename" not in text and "RestoreV2" not in text
    report = json.loads(headrace("info", INIT_OP, "--json").stdout)
    assert report["tags"] == ["serve"]
    assert report["signatures"]["scale"]["inputs"] == [
        {"name": "values", "tensor": "x:0", "dtype": "float32", "shape": [None]}
    ]


def test_commands_feed_and_fetch_by_signature(headrace, tmp_path):
    np.save(tmp_path / "row.npy", np.float32([[1, 1]]))
    np.save(tmp_path / "ten.npy", np.float32([10]))

    def run(*arguments, status=0):
        done = headrace("run", *arguments, status=status, cwd=tmp_path)
        return done.stdout + done.stderr

    feed = ["--feed", "x=row.npy"]
    assert run(FUNCTIONS, *feed) == "calls = int32[] {11}\ny = float32[1,2] {4, 6}\n"
    assert run(FUNCTIONS, *feed, "--fetch", "calls") == "calls = int32[] {11}\n"
    scale = [INIT_OP, "--signature", "scale"]
    assert run(*scale, "--feed", "values=ten.npy") == "scaled = float32[1] {63}\n"
    assert run(INIT_OP, "--tags", "train,gpu") == "five = int32[] {5}\n"
    assert "--signature or --fetch is needed" in run(INIT_OP, status=2)

    headrace("opt", *scale, "--passes", "freeze,default", "-o", "frozen.pb", cwd=tmp_path)
    assert "{63}" in run("frozen.pb", "--feed", "x=ten.npy")
    assert "are for SavedModels" in run("frozen.pb", "--signature", "scale", status=2)


def test_a_hub_module_is_restored_by_its_variables_names(root):
    model = hr.load(root / "test/data/saved_models/hub_module")
    found = hr.Session(model).run_signature()["y"]
    assert found.tolist() == [[100, 102], [104, 106], [108, 110], [112, 114], [116, 118]]
