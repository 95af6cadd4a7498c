"""Pipelines among threads, signals and processes."""

import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import headrace as hr
from pipeline_cases import FOLDER, Pair

Dataset = hr.data.Dataset
PATIENCE = 60  # seconds, after which a test has hung
# Forking with threads is what is tested.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

ENDLESS = {
    "alone": "Dataset.range(1).repeat().filter(lambda x: x > 0)",
    "batched": "Dataset.range(1 << 62).filter(lambda x: x < 0).batch(4)",
    "prefetched": "Dataset.range(1).repeat().filter(lambda x: x > 0).map(abs, 2).prefetch(2)",
}


def python(code, *arguments):
    command = [sys.executable, "-c", f"from headrace.data import *\n{code}", *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=PATIENCE).stdout


def threaded(count):
    squares = Dataset.range(count).interleave(Dataset.from_tensors, 2, 1, 2)
    return squares.map(lambda x: {"pair": Pair(x, x * x), "none": None}, 2).prefetch(2)


def thread_count():
    return len(os.listdir("/proc/self/task"))


def in_workers(method, function, arguments):
    with multiprocessing.get_context(method).Pool(2) as pool:
        return pool.map_async(function, arguments).get(PATIENCE)


@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_workers_read_the_shards_of_a_pipeline(method):
    dataset = threaded(7)
    whole = list(dataset)
    busy = iter(threaded(1 << 40))  # so that threads are at work when the process forks
    next(busy)
    shards = [dataset.shard(2, 0), dataset.elements().shard(2, 1)]
    found = in_workers(method, list, shards)
    assert found == [whole[0::2], whole[1::2]]
    assert found[1][1]["pair"].right == 9


@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_workers_read_what_tensorflow_serialized(method):
    elements = hr.data.from_graph(hr.load(FOLDER / "shuffle.pb"))
    shards = [elements.shard(2, index) for index in range(2)]
    assert in_workers(method, list, shards) == [[0, 2, 5], [4, 3, 1]]


def test_a_forked_process_can_use_an_inherited_pipeline_but_not_its_iterator():
    rows = np.ones((4, 1 << 20), np.float32)  # enough for the session's own threads
    dataset = Dataset.from_tensor_slices(rows).map(lambda x: hr.op("Tanh", x), 2).prefetch(1)
    iterators = [iter(dataset)]
    first = next(iterators[0])

    def child():
        with pytest.raises(hr.FailedPreconditionError, match="after a fork"):
            next(iterators[0])
        iterators.clear()
        np.testing.assert_array_equal(list(dataset), [first] * 4)

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(PATIENCE)
    assert process.exitcode == 0
    assert len(list(iterators[0])) == 3


def test_an_iterator_does_not_pickle():
    with pytest.raises(TypeError, match="pickle"):
        pickle.dumps(iter(Dataset.range(3)))


@pytest.mark.parametrize("is_closed", [False, True])
def test_an_abandoned_iterator_stops_its_threads(is_closed):
    dataset = threaded(1 << 40)
    list(dataset.take(100))  # starts any pool that lasts
    before = thread_count()
    iterator = iter(dataset)
    next(iterator)
    assert thread_count() > before
    if is_closed:
        iterator.close()
        assert list(iterator) == []
    else:
        del iterator
    deadline = time.monotonic() + 5  # a joined thread stays listed for a moment
    while thread_count() > before and time.monotonic() < deadline:
        time.sleep(0.01)
    assert thread_count() <= before


@pytest.mark.parametrize("passes", ["none", "default"])
@pytest.mark.parametrize("pipeline", ENDLESS)
def test_ctrl_c_ends_an_endless_filter_in_a_process_with_one_thread(pipeline, passes):
    output = python(f"""
import signal
iterator = iter({ENDLESS[pipeline]}.elements(passes="{passes}"))
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.1)
try:
    next(iterator)
except KeyboardInterrupt:
    print("interrupted")
""")
    assert output == b"interrupted\n"


@pytest.mark.parametrize("passes", ["none", "default"])
@pytest.mark.parametrize("pipeline", ENDLESS)
def test_closing_from_another_thread_ends_an_endless_filter(pipeline, passes):
    iterator = iter(eval(ENDLESS[pipeline]).elements(passes=passes))
    threading.Timer(0.05, iterator.close).start()
    assert list(iterator) == []


def test_a_python_thread_can_feed_the_pipe_that_is_being_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    code = """
import pathlib, sys, threading
threading.Timer(0.1, pathlib.Path(sys.argv[1]).write_text, ["a\\nb\\n"]).start()
print(list(TextLineDataset(sys.argv[1])))
"""
    assert python(code, tmp_path / "pipe") == b"[b'a', b'b']\n"


@pytest.mark.parametrize("passes", ["none", "default"])
def test_peak_memory_is_flat_on_a_file_ten_times_larger(tmp_path, passes):
    # ru_maxrss would not do: it starts from the peak of the process that forked this one.
    code = f"""
import pathlib, re, sys
lines = TextLineDataset(sys.argv[1]).map(lambda x: decode_csv(x, [0, 0.0, ""]), AUTOTUNE)
batches = lines.filter(lambda a, b, c: a > 0).shuffle(1000).batch(256).prefetch(2)
rows = sum(len(batch[0]) for batch in batches.elements(passes="{passes}"))
print(rows, re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""
    line, peaks = b"1,2.5," + b"x" * 120 + b"\n", []
    for count in (60_000, 600_000):
        (tmp_path / "rows.csv").write_bytes(line * count)
        rows, kibibytes = map(int, python(code, tmp_path / "rows.csv").split())
        assert rows == count
        peaks.append(kibibytes * 1024)
    assert peaks[1] - peaks[0] < len(line) * 540_000 / 10
