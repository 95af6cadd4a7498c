"""Saving sessions and graphs as SavedModels, and loading them here."""

import json
import os
import shutil
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

import headrace as hr

DATA = Path(__file__).parents[1] / "data"
MODELS = DATA / "saved_models"
ROW = [[1, 1]]
STATEFUL = """headrace 1
x = Placeholder() dtype=float32 shape=<?>
w = VariableV2() dtype=float32 shape=<>
two = Const() value=float32<>[2]
init = Assign(w, two)
step = AssignAdd(w, two)
y = Mul(x, w)
"""


@pytest.fixture
def model(tmp_path):
    return shutil.copytree(MODELS / "functions", tmp_path / "model")


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def trained(graph, passes="default"):
    session = hr.Session(graph, passes)
    session.run_signature(x=ROW)
    return session


def next_count(path):
    return hr.Session(hr.load(path)).run_signature(x=ROW)["calls"]


@pytest.mark.parametrize("passes", ["none", "default", "freeze,fast"])
@pytest.mark.parametrize("grows", [False, True])
def test_a_session_is_saved_as_it_is_now(model, tmp_path, passes, grows):
    graph = hr.load(model)
    session = trained(graph, passes)
    if grows:
        graph.constant(7, name="new")
    session.save(tmp_path / "exports/1")
    shutil.rmtree(model)
    moved = (tmp_path / "exports/1").rename(tmp_path / "moved")
    loaded = hr.load(moved)
    assert set(loaded.signatures) == {"path", "serving_default"} and ("new" in loaded) == grows
    assert next_count(moved) == 12
    path = Path(hr.Session(loaded).run_signature("path")["path"].decode())
    assert path == moved / "assets/vocabulary.txt" and path.read_text() == "a\nb\n"


def test_an_unchanged_graph_keeps_its_file(model, tmp_path):
    trained(hr.load(model)).save(tmp_path / "saved")
    assert (tmp_path / "saved/saved_model.pb").read_bytes() == (
        model / "saved_model.pb"
    ).read_bytes()


@pytest.mark.parametrize("optimizes", [False, True])
def test_training_resumes_over_its_own_folder(model, tmp_path, optimizes):
    if optimizes:
        hr.optimize(hr.load(model)).save(model := tmp_path / "optimized")
    model.chmod(0o750)
    before = set(tmp_path.iterdir())
    for _ in range(2):
        session = trained(hr.load(model))
        session.save(model)
        session.run_signature(x=ROW)
        session.save(model)
    assert next_count(model) == 15
    assert set(tmp_path.iterdir()) == before and model.stat().st_mode & 0o777 == 0o750


def test_pinned_shapes_are_not_saved(model, tmp_path):
    hr.Session(hr.load(model), shapes={"x": (1, 2)}).save(tmp_path / "saved")
    assert hr.load(tmp_path / "saved").signature().inputs["x"].shape == (None, 2)


def test_a_graph_without_signatures(tmp_path):
    graph = hr.Graph.from_text(STATEFUL)
    session = hr.Session(graph)
    session.save(tmp_path / "empty")
    with pytest.raises(hr.FailedPreconditionError, match="not been initialized"):
        hr.Session(hr.load(tmp_path / "empty")).run_signature(x=[1])
    session.run("init")
    session.save(tmp_path / "plain")
    assert hr.Session(hr.load(tmp_path / "plain")).run_signature(x=[3]) == {"y": [6]}
    graph.signatures["train"] = hr.Signature({}, {"w": graph.value("step")})
    session.save(tmp_path / "named")
    assert hr.Session(hr.load(tmp_path / "named")).run_signature("train") == {"w": 4}
    session.save(tmp_path / "file.hr")
    assert hr.Session(hr.load(tmp_path / "file.hr")).run("step") == 4


def test_many_variables_of_many_kinds(tmp_path):
    values = [np.array([b"", b"a\0b" * 100], object), np.zeros((0, 2), "f4"), np.bool_(True)]
    values += [np.complex64(1j), *(np.int16([index]) for index in range(600))]
    names = [f"{'v' * 500}{index}" for index in range(len(values))]  # fill several index blocks
    graph = hr.Graph()
    for name, value in zip(names, values, strict=True):
        dtype = "string" if value.dtype == object else value.dtype
        graph.op("VariableV2", name=name, dtype=dtype, shape=value.shape, _initial_value=value)
    graph.save(tmp_path)
    found = hr.Session(hr.load(tmp_path)).run(names)
    assert [value.tolist() for value in found] == [value.tolist() for value in values]


def test_an_onnx_model_keeps_its_names(tmp_path):
    graph = hr.load(DATA / "format_2/syntax.hr")
    graph.save(tmp_path)
    found = hr.Session(hr.load(tmp_path)).run_signature(**{"x:1": [[1, -2]]})
    (wanted,) = hr.Session(graph).run(graph.outputs, {"x:1": [[1, -2]]})
    assert [value.tolist() for value in found.values()] == [wanted.tolist()]


def test_a_graph_warns_that_it_is_not_trained(model, tmp_path):
    graph = hr.load(model)
    session = hr.Session(graph)
    session.run_signature("path")
    with warnings.catch_warnings(action="error"):
        graph.save(tmp_path / "fresh.pb")
    session.run_signature(x=ROW)
    for saved, name in [(graph, "old"), (graph, "old.pb"), (hr.optimize(graph), "old.hr")]:
        with pytest.warns(UserWarning, match=r"changed the variable 'count'.*session.save"):
            saved.save(tmp_path / name)
    assert next_count(tmp_path / "old") == 11


def test_a_graph_def_gives_its_values_back(model):
    graph = hr.load(model)
    assert b"_initial_value" not in graph.to_graph_def()
    again = hr.load(graph.to_graph_def())
    assert again.op_counts == graph.op_counts
    assert again.node("count").attrs["_initial_value"] == 10


def test_nothing_else_is_replaced(model, tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/cat").write_text("cat")
    annotated = shutil.copytree(model, tmp_path / "annotated")
    (annotated / "notes").write_text("notes")
    (tmp_path / "link").symlink_to("model")
    graph, before = hr.load(model), contents(tmp_path)
    for name in ("photos", "photos/cat", "annotated", ".", "model/variables", "model/assets/new"):
        with pytest.raises(hr.InvalidArgumentError, match="would destroy"):
            hr.Session(graph).save(tmp_path / name)
    for saver in (graph, hr.Session(hr.optimize(graph))):
        for name in ("model", "link", "absent/../link/"):
            with pytest.raises(hr.InvalidArgumentError, match="would destroy the SavedModel"):
                saver.save(f"{tmp_path}/{name}")
    assert contents(tmp_path) == before


def test_a_failure_leaves_the_old_model(model, tmp_path):
    session = trained(hr.load(model))
    session.save(tmp_path / "saved")
    (model / "assets/vocabulary.txt").unlink()
    before = contents(tmp_path)
    for name in ("saved", "new/deep"):
        with pytest.raises(hr.NotFoundError, match=r"the asset .*vocabulary\.txt"):
            session.save(tmp_path / name)
    assert contents(tmp_path) == before


def test_a_lost_variable_is_refused(model, tmp_path):
    shutil.rmtree(model / "variables")
    with pytest.raises(hr.FailedPreconditionError, match="no variables folder"):
        hr.load(model).save(tmp_path / "saved")


@pytest.mark.parametrize("handler", ["SIG_DFL", "SIG_IGN"])
def test_a_full_disk_or_a_kill_leaves_the_old_model(model, tmp_path, handler):
    script = f"""
import resource, signal, numpy as np, headrace as hr
graph = hr.Graph()
graph.op("VariableV2", dtype="float32", shape=[10**5], _initial_value=np.ones(10**5, "f4"))
signal.signal(signal.SIGXFSZ, signal.{handler})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (10**4, 10**4))
hr.Session(graph).save({os.fspath(model)!r})
"""
    before = contents(tmp_path)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert done.returncode == (1 if handler == "SIG_IGN" else -signal.SIGXFSZ)
    assert contents(tmp_path) == before


def test_opt_writes_a_folder(headrace, model, tmp_path):
    def opt(*arguments, status=0):
        return headrace("opt", *arguments, status=status, cwd=tmp_path).stderr

    opt("model", "--passes", "freeze,default", "-o", "all")
    opt("model", "--signature", "path", "-o", "one.v2/")
    opt("model", "--fetch", "y", "-o", "fetched")
    assert "would destroy" in opt("model", "-o", "./model/", status=2)
    shutil.rmtree(model)
    assert next_count(tmp_path / "all") == 11
    for name in ("all", "one.v2"):
        path = hr.Session(hr.load(tmp_path / name)).run_signature("path")["path"]
        assert Path(path.decode()).parent == tmp_path / name / "assets"
    assert set(hr.load(tmp_path / "one.v2").signatures) == {"path"}
    assert hr.Session(hr.load(tmp_path / "fetched")).run_signature(x=ROW)["y"].tolist() == [[4, 6]]

    (tmp_path / "graph.hr").write_text(STATEFUL)
    opt("graph.hr", "--init", "init", "--init", "step", "--fetch", "y", "-o", "initialized")
    assert hr.Session(hr.load(tmp_path / "initialized")).run_signature(x=[1]) == {"y": [4]}


def test_opt_keeps_a_signature_that_feeds_an_inner_value(headrace, tmp_path):
    graph = hr.Graph()
    x = graph.placeholder("x", "float32", [])
    inner = hr.op("Identity", x * 10, name="inner")
    y = inner + 1
    graph.signatures = {
        "a": hr.Signature({"x": x}, {"y": y}),
        "b": hr.Signature({"x": inner}, {"y": y}),
    }
    graph.save(tmp_path / "source")
    headrace("opt", "source", "-o", "optimized", cwd=tmp_path)
    session = hr.Session(hr.load(tmp_path / "optimized"))
    assert [session.run_signature(name, x=2)["y"] for name in "ab"] == [21, 3]


def test_the_twin_variables_of_keras_3_are_one(tmp_path):
    session = hr.Session(hr.load(MODELS / "twins"))
    assert session.run_signature()["value"] == 6
    session.save(tmp_path)
    assert hr.Session(hr.load(tmp_path)).run_signature()["value"] == 7


def test_released_files_open():
    folder = DATA / "saved_model_1"
    recorded = json.loads((folder / "next_step.json").read_text())
    session = hr.Session(hr.load(folder / "model"))
    found = session.run_signature("train", word="b")
    assert {name: str(np.asarray(value).tolist()) for name, value in found.items()} == recorded
    assert hr.Session(hr.load(folder / "graph.pb")).run("step") == 4
