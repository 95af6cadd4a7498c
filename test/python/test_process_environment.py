"""Headrace in a process that others have set up: its allocator, processor, forks and signals."""

import ctypes.util
import os
import platform
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import headrace as hr

PROGRAM = Path(hr.__file__).parents[2] / "bin" / "headrace"
PATIENCE = 120  # seconds, after which a test has hung

LONG_GRAPH = """
import headrace as hr, pytest
lines = ["headrace 1", "y0 = Placeholder() dtype=float32 shape=<4>"]
lines += [f"y{i + 1} = {'Sin' if i % 2 else 'Neg'}(y{i})" for i in range(60_000)]
graph = hr.Graph.from_text("\\n".join(lines))
visited = []

@hr.pattern("Sin")
def count(node, rewriter):
    visited.append(node.name)
"""


def python(code, **environment):
    command = [sys.executable, "-c", code]
    subprocess.run(command, check=True, timeout=PATIENCE, env={**os.environ, **environment})


@pytest.mark.parametrize("imports", ["headrace", "tensorflow, headrace", "headrace, tensorflow"])
@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc_minimal"])
def test_it_works_under_another_allocator(root, allocator, imports):
    library = ctypes.util.find_library(allocator)
    if not library:
        pytest.skip(f"{allocator} is not installed")
    if "tensorflow" in imports and not find_spec("tensorflow"):
        pytest.skip("TensorFlow is not installed")
    code = f"""
import {imports}
graph = headrace.load(headrace.load({str(root / "examples/classifier.hr")!r}).to_graph_def())
assert headrace.check(graph)["ok"]
assert len(list(headrace.data.Dataset.range(99).shuffle(9).prefetch(2))) == 99
"""
    python(code, LD_PRELOAD=library, HEADRACE_COMPILE="always")


def test_an_older_processor_is_told_what_it_lacks():
    emulator = shutil.which("qemu-x86_64")
    if not emulator or platform.machine() != "x86_64" or not PROGRAM.exists():
        pytest.skip("it needs qemu-user on x86-64, and the built program")

    def on_old_processor(*command):
        command = [emulator, "-cpu", "Nehalem", *command]
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)

    program = on_old_processor(PROGRAM, "ops")
    if program.returncode == 0:
        pytest.skip("this build runs on the emulated processor")
    assert (program.returncode, "avx" in program.stderr) == (2, True)
    package = on_old_processor(sys.executable, "-c", "import headrace")
    assert "ImportError: this build needs instruction sets" in package.stderr


@pytest.mark.parametrize(
    "work",
    ["hr.optimize(graph, passes)", "hr.Session(graph, passes).run('y60000', {'y0': [0] * 4})"],
)
def test_ctrl_c_stops_the_passes(work):
    python(f"""{LONG_GRAPH}
import signal
signal.signal(signal.SIGALRM, signal.default_int_handler)
passes = "cse,simplify," * 1000 + "dead_code"  # minutes of work
with pytest.raises(KeyboardInterrupt):
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    {work.replace("passes)", "passes + ',count')")}
assert not visited
""")


def test_a_timeout_covers_the_passes():
    python(f"""{LONG_GRAPH}
session = hr.Session(graph, "cse,simplify," * 1000 + "count")
with pytest.raises(hr.DeadlineExceededError):
    session.run("y60000", {{"y0": [0] * 4}}, timeout=0.05)
assert not visited
""")


def test_a_process_can_fork_while_its_other_threads_plan():
    python("""
import os, signal, threading, headrace as hr
lines = ["headrace 1", "y0 = Const() value=float32<>[1]"]
graph = hr.Graph.from_text("\\n".join(lines + [f"y{i + 1} = Neg(y{i})" for i in range(300)]))

@hr.pattern("Neg")
def look(node, rewriter):
    return None

def plan_for_ever(passes):
    while True:
        hr.Session(graph, passes).run("y300")

for passes in ("default", "constant_folding", "look,default"):
    threading.Thread(target=plan_for_ever, args=[passes], daemon=True).start()
for _ in range(300):
    if not (child := os.fork()):
        signal.alarm(20)
        os._exit(int(hr.Session(graph).run("y300") != 1))
    assert os.waitpid(child, 0)[1] == 0
""")
