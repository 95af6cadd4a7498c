"""The code in docs/guide/add-an-op.md works as it is written."""

import re
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs/guide/add-an-op.md").read_text("utf-8")
PLUGIN, GRAPH, ELEMENTWISE = re.findall(r"```(?:cpp|hr)\n(.*?)```", PAGE, re.DOTALL)


def test_the_plugin_runs_the_graph(tmp_path):
    (tmp_path / "repeat.cc").write_text(PLUGIN)
    (tmp_path / "graph.hr").write_text(GRAPH)
    includes = [f"-I{folder}" for folder in ROOT.glob("*/include")]
    for command in (
        ["c++", "-std=c++20", "-shared", "-fPIC", *includes, "repeat.cc", "-o", "librepeat.so"],
        [ROOT / "build/bin/headrace", "run", "--plugin", "librepeat.so", "graph.hr", "--out", "."],
    ):
        subprocess.run(command, cwd=tmp_path, check=True)
    assert np.load(tmp_path / "out0.npy").tolist() == [1, 1, 1, 2, 2, 2]


def test_the_elementwise_line_is_in_the_source():
    assert ELEMENTWISE in (ROOT / "ops/elementwise/elementwise.h").read_text("utf-8")


def test_the_rule_in_cpp_is_proved(tmp_path):
    page = (ROOT / "docs/guide/rules.md").read_text("utf-8")
    (tmp_path / "factor.cc").write_text(re.findall(r"```cpp\n(.*?)```", page, re.DOTALL)[0])
    includes = [f"-I{folder}" for folder in ROOT.glob("*/include")]
    prove = ["prove", "--plugin", "libfactor.so", "--passes", "factor", "--timeout", "1"]
    for command in (
        ["c++", "-std=c++20", "-shared", "-fPIC", *includes, "factor.cc", "-o", "libfactor.so"],
        [ROOT / "build/bin/headrace", *prove],
    ):
        subprocess.run(command, cwd=tmp_path, check=True)
