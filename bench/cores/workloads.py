"""What is swept: a graph, and whether the cores go to one run's threads or to clients."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import headrace as hr
from bench.seeded_models.graph_layers import add_model, placeholders
from bench.seeded_models.images import resnet
from bench.seeded_models.layers import Model
from bench.seeded_models.text import encoder

UPDATES = 1000
GOAL_CORES = 16


@dataclass(frozen=True)
class Workload:
    name: str
    axis: str  # "threads" of one client, or "clients" with one thread each
    make_arguments: Callable[[], dict[str, Any]]  # of `sweep`
    goal: float | None = None  # the efficiency on GOAL_CORES

    @property
    def title(self) -> str:
        return f"{self.name}, by {self.axis}"

    def sweep(self, counts: list[int]) -> dict[str, Any]:
        grid: dict[str, Any] = {"threads": [1], "clients": [1]} | {self.axis: counts}
        # A noisy workload must not use up the time of those after it.
        return hr.sweep(**self.make_arguments(), **grid, seconds=6)


def _wide() -> dict[str, Any]:
    return {"graph": "generated:wide"}


def _updates(variables: int) -> dict[str, Any]:
    """As in bench/variables.cc, every client makes all the updates."""
    graph = hr.Graph()
    handles = [
        graph.op("VarHandleOp", dtype="int64", shape=[], name=f"counter{i}")
        for i in range(variables)
    ]
    zero, one = graph.constant(np.int64(0)), graph.constant(np.int64(1))
    return {
        "graph": graph,
        "passes": "none",
        "init": [hr.op("AssignVariableOp", handle, zero) for handle in handles],
        "targets": [
            hr.op("AssignAddVariableOp", handles[i % variables], one) for i in range(UPDATES)
        ],
    }


def _model(model: Model) -> dict[str, Any]:
    graph, inputs = hr.Graph(), model.make_inputs(1)
    feeds = placeholders(graph, inputs)
    return {
        "graph": graph,
        "passes": "fast",
        "fetches": add_model(graph, model, feeds),
        "feeds": dict(zip(feeds, inputs, strict=True)),
    }


WORKLOADS = (
    Workload("Wide graph", "threads", _wide, goal=0.75),
    # Its clients share nothing that they write, so this shows what the machine allows.
    Workload("Wide graph", "clients", _wide),
    Workload("Separate variables", "clients", partial(_updates, UPDATES), goal=0.75),
    Workload("One contended variable", "clients", partial(_updates, 1)),
    *(
        Workload(model.name, "threads", partial(_model, model))
        for model in (resnet(), encoder(tokens=128))
    ),
)
