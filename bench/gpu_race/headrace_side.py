"""Our side, with the default passes, or `fast` where TF32 is allowed."""

from functools import partial

import numpy as np

import headrace as hr
from bench.race.fusable import Fusable, Library
from bench.seeded_models.graph_layers import add_model, placeholders
from bench.seeded_models.layers import Model

from .rows import Problem
from .side import Side

HEADRACE = Library(
    tanh=partial(hr.op, "Tanh"),
    sigmoid=partial(hr.op, "Sigmoid"),
    rsqrt=partial(hr.op, "Rsqrt"),
    square=partial(hr.op, "Square"),
    maximum=partial(hr.op, "Maximum"),
    where=partial(hr.op, "SelectV2"),
    split=lambda x, count: hr.op("Split", -1, x, num_split=count),
    row_sum=lambda x: hr.op("Sum", x, -1),
    row_mean=lambda x: hr.op("Mean", x, -1, keep_dims=True),
)


def _outputs(problem: Problem, graph: hr.Graph, feeds: list[hr.Value]) -> list[hr.Value]:
    work = problem.work
    if isinstance(work, Model):
        return add_model(graph, work, feeds)
    if isinstance(work, Fusable):
        return work.formula(HEADRACE, *feeds)
    constants = [problem.bins, np.zeros(0, np.int32)] if work.op == "Bincount" else []
    return [hr.op(work.op, *feeds, *constants, **work.attrs)]


def headrace_side(problem: Problem, device: str) -> Side:
    graph = hr.Graph()
    feeds = placeholders(graph, problem.inputs)
    outputs = _outputs(problem, graph, feeds)
    session = hr.Session(graph, "fast" if problem.precision == "tf32" else "default", device=device)
    if device == "cpu":
        return Side(partial(session.make_callable(outputs, feeds), *problem.inputs), np.asarray)
    run = session.make_callable(outputs, feeds, on_device=True)
    return Side(partial(run, *map(hr.to_device, problem.inputs)), lambda x: x.numpy())
