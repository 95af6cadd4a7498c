"""The interpreter exits cleanly, whatever is still alive or running."""

import subprocess
import sys

import pytest

PROGRAM = """
import threading, time
import numpy as np, headrace as hr

Dataset = hr.data.Dataset
graph = hr.Graph()
x = graph.placeholder("x", "float32", [100, 100])
product = hr.Session(graph, "none").make_callable(-(x @ x), x)
values = np.ones((100, 100))  # converted in each run
endless = Dataset.range(1).repeat().filter(lambda x: x > 0)
alive = iter(Dataset.range(10**9).map(lambda x: x * 2, 4).prefetch(4))
next(alive)

@hr.pattern("Neg")
def slow(node, rewriter):
    time.sleep(0.01)

def repeat():
    started.release()
    while True:
        {}

started = threading.Semaphore(0)
for _ in range(3):
    threading.Thread(target=repeat, daemon=True).start()
    started.acquire()
time.sleep(0.1)
"""


@pytest.mark.parametrize(
    "work",
    [
        "product(values)",
        "sum(Dataset.range(10**9).prefetch(2))",
        "next(iter(endless))",
        "hr.optimize(graph, 'slow,default')",
        "Dataset.range(3).map(lambda x: time.sleep(0.01) or x)",
        "sum(Dataset.range(10**9).map(lambda x: hr.data.numpy_function(abs, [x], 'int64'), 2))",
        "sum(Dataset.from_generator(lambda: range(10**9), hr.TensorSpec('int64', ())).prefetch(2))",
        "hr.check(random=50)",
    ],
)
def test_daemon_threads_may_be_in_our_code(work):
    done = subprocess.run([sys.executable, "-c", PROGRAM.format(work)], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
