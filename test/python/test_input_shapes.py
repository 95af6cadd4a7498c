"""Pinning the shape of an input, and feeding one by its name in a signature."""

import numpy as np
import pytest

import headrace as hr

MODEL = "test/data/saved_models/functions"
SIZED = """headrace 1
x = Placeholder() dtype=float32 shape=<?,?>
w = Const() value=float32<2,2>[1]
product = MatMul(x, w)
y = Size(product)
"""


@pytest.fixture
def graph():
    return hr.Graph.from_text(SIZED)


def test_a_pinned_shape_reaches_the_passes(graph):
    pinned = hr.optimize(graph, shapes={"x": (3, 2)})
    assert (pinned.value("x").shape, pinned.value("y").constant) == ((3, 2), 6)
    assert hr.optimize(graph, shapes={graph.value("x"): [None, 2]}).value("x").shape == (None, 2)
    assert graph.value("x").shape == (None, None)
    assert hr.check(graph, shapes={"x": (3, 2)})["rewrites"]["constant_folding"] == 1


def test_a_feed_that_breaks_it_is_an_error(graph):
    session = hr.Session(graph, shapes={"x": (3, None)})
    assert session.run("y", {"x": np.ones((3, 2))}) == 6
    for fetch in ("y", graph.value("x") + 1):
        with pytest.raises(hr.InvalidArgumentError, match=r"\[3,\?\]"):
            session.run(fetch, {"x": np.ones((4, 2))})


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"x": (3,)}, "does not fit its shape"),
        ({"x": (3, 5)}, "with the given shapes: node 'product'"),
        ({"x": (-2, 2)}, "negative"),
        ({"w": (2, 2)}, "not a placeholder"),
        ({"z": (2, 2)}, "no node is named 'z'"),
    ],
)
def test_a_shape_that_cannot_be_is_refused(graph, shapes, message):
    with pytest.raises(hr.Error, match=message):
        hr.optimize(graph, shapes=shapes)


def test_a_signatures_input_names_work_wherever_a_feed_is_named(root):
    model = hr.load(root / MODEL)
    y = model.signature().outputs["y"]
    session = hr.Session(model, shapes={"x": (1, 2)})
    assert session.run(y, {"x": [[1, 1]]}).tolist() == [[4, 6]]
    assert session.make_callable([y], ["x"])([[1, 1]])[0].tolist() == [[4, 6]]
    assert hr.optimize(model, shapes={"x": (5, 2)}).signature().inputs["x"].shape == (5, 2)
    assert hr.check(model, fetches=y, feeds={"x": [[1, 1]]}, shapes={"x": (1, 2)})["ok"]


def test_the_flag(headrace, root):
    assert "shape=<5,2>" in headrace("opt", root / MODEL, "--shape", "x=5,?").stdout
    for wrong in ("x", "x=5,two", "x=5,,2", "x=5"):
        assert "shape" in headrace("opt", root / MODEL, "--shape", wrong, status=2).stderr
