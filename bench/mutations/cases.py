"""The record of a case, and the decorators that register one.

A decorator takes the op to match, and calls its function with each such node and the node's inputs.
With `WHOLE_GRAPH` for the op, the function is a graph pass.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import headrace as hr

from .models import Model, complete_feeds

Rewrite = Callable[..., Any]

WHOLE_GRAPH = None


@dataclass(frozen=True)
class Case:
    name: str
    summary: str
    is_wrong: bool
    exact: bool
    graph: hr.Graph
    passes: str
    #: Keyword arguments for `hr.check`; never feeds.
    run: Mapping[str, Any]
    #: Feeds on which a wrong pass changes the results.
    witness: Mapping[str, Any]

    @property
    def expected(self) -> str:
        return "differs" if self.is_wrong else "ok"


CASES: list[Case] = []


def verdict_of(case: Case) -> str:
    """What `hr.check` says with no feeds: "ok", "differs" or "untested"."""
    verdict: str = hr.check(case.graph, case.passes, **case.run)["verdict"]
    return verdict


def wrong(
    op: str | None, model: Model, witness: Mapping[str, Any] | None = None, *, exact: bool = False
) -> Callable[[Rewrite], Rewrite]:
    """Registers a wrong pass. Inputs that `witness` leaves out get ordinary seeded values."""
    return _registrar(op, model, True, exact, complete_feeds(model.graph, witness or {}))


def sound(op: str | None, model: Model, *, exact: bool = False) -> Callable[[Rewrite], Rewrite]:
    """Registers a pass that is right on its graph.

    An exact one keeps every bit. Any other is about as accurate as the original, element by
    element, on finite inputs up to about 1e4.
    """
    return _registrar(op, model, False, exact, {})


def _registrar(
    op: str | None, model: Model, is_wrong: bool, exact: bool, witness: Mapping[str, Any]
) -> Callable[[Rewrite], Rewrite]:
    def register(rewrite: Rewrite) -> Rewrite:
        family = rewrite.__module__.rpartition(".")[2]
        name = f"{family}.{rewrite.__name__}"
        passes = f"mutation_{family}_{rewrite.__name__}"
        if any(case.passes == passes for case in CASES):
            raise ValueError(f"two cases are named {name}")
        if op is None:
            hr.graph_pass(name=passes, exact=exact)(rewrite)
        else:
            hr.pattern(op, name=passes, exact=exact)(lambda node, _: rewrite(node, *node.inputs))
        summary = inspect.getdoc(rewrite) or ""
        CASES.append(Case(name, summary, is_wrong, exact, model.graph, passes, model.run, witness))
        return rewrite

    return register
