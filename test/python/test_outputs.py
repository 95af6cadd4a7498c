"""What the commands write destroys no input, and mixes no two runs."""

import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest

import headrace as hr

PAIR = """headrace 1
x = Placeholder() dtype=float32 shape=<>
a = Neg(x)
b = Abs(x)
"""
READS_A_FED_NAME = """headrace 1
name = Placeholder() dtype=string shape=<>
text = ReadFile(name)
"""


@pytest.fixture
def folder(root, tmp_path):
    shutil.copytree(root / "test/data/saved_models/functions", tmp_path / "model")
    (tmp_path / "pair.hr").write_text(PAIR)
    (tmp_path / "link.pb").symlink_to("pair.hr")
    (tmp_path / "hard.json").hardlink_to(tmp_path / "pair.hr")
    (tmp_path / "alias").symlink_to("model")
    (tmp_path / "plugin.py").write_text("")
    (tmp_path / "lines.txt").write_text("a\n")
    hr.data.TextLineDataset("lines.txt").graph.save(tmp_path / "lines.hr")
    (tmp_path / "named.hr").write_text(READS_A_FED_NAME)
    np.save(tmp_path / "name.npy", b"lines.txt")
    (tmp_path / "results").mkdir()
    for name in ("x.npy", "results/out1.npy"):
        np.save(tmp_path / name, np.float32(1))
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "opt model -o model/saved_model.pb",
        "opt model/saved_model.pb -o alias/../model/saved_model.pb",
        "opt alias -o model/saved_model.pbtxt",
        "opt model -o model/assets/vocabulary.txt",
        "opt pair.hr -o model/saved_model.pb",
        "opt pair.hr -o link.pb",
        "compare model --html model/variables/variables.index",
        "compare pair.hr --html ./pair.hr",
        "sweep pair.hr --html link.pb",
        "check pair.hr --reduce pair.hr",
        "run pair.hr --feed x=x.npy --trace hard.json",
        "run pair.hr --feed x=x.npy --trace x.npy",
        "run pair.hr --feed x=x.npy --plugin plugin.py --trace plugin.py",
        "run pair.hr --feed x=results/out1.npy --fetch a --out results",
        "run pair.hr --feed x=results/out1.npy --out results/new/..",
        "run lines.hr --trace lines.txt",
        "run named.hr --feed name=name.npy --trace lines.txt",
    ],
)
def test_an_output_that_would_destroy_an_input_is_refused(headrace, folder, command):
    before = contents(folder)
    assert "would destroy" in headrace(*command.split(), status=2, cwd=folder).stderr
    assert contents(folder) == before


def test_python_refuses_them_too(folder):
    before = contents(folder)
    with pytest.raises(hr.InvalidArgumentError, match="would destroy"):
        hr.load(folder / "model").save(folder / "model/saved_model.pb")
    with pytest.raises(hr.InvalidArgumentError, match="would destroy"):
        hr.compare(hr.load(folder / "pair.hr"), html=folder / "link.pb")
    with pytest.raises(hr.InvalidArgumentError, match="would destroy"):
        hr.load(folder / "model").save(folder / "model/fingerprint.pb")
    with pytest.raises(hr.InvalidArgumentError, match="would destroy"):
        hr.data.TextLineDataset(str(folder / "lines.txt")).graph.save(folder / "lines.txt")
    assert contents(folder) == before


def test_a_graph_file_can_be_rewritten_in_its_own_format(headrace, folder):
    headrace("opt", "pair.hr", "--fetch", "a", "-o", "./pair.hr", cwd=folder)
    assert "b" not in hr.load(folder / "pair.hr")
    headrace("opt", "model", "-o", "model/frozen.pb", cwd=folder)


def test_a_folder_holds_the_results_of_one_run(headrace, folder):
    hr.data.Dataset.range(100).graph.save(folder / "numbers.hr")
    (folder / "results/out1.npy").rename(folder / "results/out2024.npy")  # not a run's

    def names_after(*arguments):
        headrace("run", *arguments, "--out", "results", cwd=folder)
        return sorted(path.name for path in (folder / "results").iterdir())

    assert len(names_after("numbers.hr")) == 101
    assert names_after("pair.hr", "--feed", "x=x.npy") == ["out0.npy", "out1.npy", "out2024.npy"]
    assert names_after("pair.hr", "--feed", "x=x.npy", "--fetch", "b") == [
        "out0.npy",
        "out2024.npy",
    ]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_program_that_is_ended_while_it_writes_leaves_a_whole_file(tmp_path, ending):
    code = """
import signal, numpy as np, headrace as hr
signal.signal(signal.SIGINT, signal.SIG_DFL)
graph = hr.Graph()
graph.constant(np.arange(1 << 23))
graph.save("graph.pb")
"""
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path) as writer:
        while writer.poll() is None and not has_file_open_in(writer.pid, tmp_path):
            pass
        writer.send_signal(ending)
    assert [path.name for path in tmp_path.iterdir()] in ([], ["graph.pb"])
    for path in tmp_path.iterdir():
        assert len(hr.load(path)) == 1


def has_file_open_in(process, folder):
    try:
        descriptors = (folder / f"/proc/{process}/fd").iterdir()
        return any(link.readlink().parent == folder for link in descriptors)
    except OSError:  # one was closed meanwhile
        return False


@pytest.mark.parametrize("name", ["graph.pb", "graph.pbtxt", "saved_model.pb"])
def test_a_graph_file_past_the_limit_is_refused_unread(tmp_path, name):
    with (tmp_path / name).open("wb") as file:
        file.truncate(1 << 40)  # sparse, and more than could be read
    with pytest.raises(hr.ResourceExhaustedError, match="under 2 GiB"):
        hr.load(tmp_path / name)
