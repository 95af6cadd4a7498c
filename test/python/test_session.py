import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import headrace as hr


def test_run_returns_the_form_of_its_fetches(root):
    session = hr.Session(hr.load(root / "test/data/variables.pb"), inter_op_threads=4)
    with pytest.raises(hr.FailedPreconditionError, match="variable 'ref'"):
        session.run("ref")
    assert session.run("init") is None
    assert session.run("ref_step:0").tolist() == [4, 6]
    assert session.run(None, targets="ref_step") is None
    got = session.run({"b": ["ref", "resource/Assign"], "a": ("ref:0",)})
    assert (got["a"][0].tolist(), got["b"][0].tolist(), got["b"][1]) == ([3, 4], [3, 4], None)


def test_a_callable_outlives_its_session_and_checks_its_feeds(root):
    step = hr.Session(hr.load(root / "examples/classifier.hr")).make_callable(
        ["label:0"], feeds=["x:0"]
    )
    [labels] = step([[1, 0, 2, -1], [-1, 2, 0, 1]])
    assert labels.tolist() == [0, 1]
    with pytest.raises(TypeError, match="takes 1 feeds, but was given 0"):
        step()
    with pytest.raises(ValueError, match=r"float32\[3\], but float32\[\?,4\] is needed"):
        step([1, 2, 3])


def test_a_session_sees_nodes_added_later_and_keeps_its_state():
    graph = hr.Graph()
    session = hr.Session(graph)
    variable = graph.op("VarHandleOp", dtype="int32")
    session.run(hr.op("AssignVariableOp", variable, 4))
    assert session.run(hr.op("ReadVariableOp", variable, dtype="int32") + 1) == 5


def test_errors_have_fitting_types():
    graph = hr.Graph.from_text(
        "headrace 1\nx = Placeholder() dtype=int32\ny = DecodeFilm(x)\nz = Div(x, x)"
    )
    session = hr.Session(graph)
    with pytest.raises(NotImplementedError, match="DecodeFilm"):
        session.run("y", {"x": 1})
    with pytest.raises(ValueError, match=r"node 'z' \(Div\): integer division by zero"):
        session.run("z", {"x": 0})
    with pytest.raises(hr.Error, match="missing feed"):
        session.run("z")
    with pytest.raises(ValueError, match="thread count"):
        hr.Session(graph, inter_op_threads=-2)


def test_client_threads_add_up_exactly():
    graph = hr.Graph()
    total = graph.op("VarHandleOp", dtype="int64")
    init = hr.op("AssignVariableOp", total, np.int64(0))
    adds = [hr.op("AssignAddVariableOp", total, np.int64(1)) for _ in range(100)]
    read = hr.op("ReadVariableOp", total, dtype="int64")
    session = hr.Session(graph)
    session.run(init)
    step = session.make_callable(targets=adds)
    with ThreadPoolExecutor(50) as pool:
        list(pool.map(lambda _: step(), range(1000)))
    assert session.run(read) == 100_000


def endless_filter():
    return iter(hr.data.Dataset.range(1).repeat().filter(lambda x: x > 0)).__next__


def long_products():
    graph = hr.Graph()
    chains = [graph.constant(np.zeros((600, 600), np.float32))] * 2
    for _ in range(20_000):
        chains = [x @ x for x in chains]
    return hr.Session(graph, "none", inter_op_threads=2).make_callable(chains)


@pytest.mark.parametrize("make_work", [endless_filter, long_products])
def test_a_long_run_releases_the_gil_and_answers_ctrl_c(make_work):
    work = make_work()
    # The timer's thread needs the GIL to send the signal.
    timer = threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            work()
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)


def test_the_module_is_the_program(root, headrace):
    assert headrace("run", root / "test/data/endless.pb", "--take", "1").stdout == "int32[] {5}\n"
    assert "absent.pb" in headrace("info", "absent.pb", status=2).stderr
