"""Proves with plain runs, and without `hr.check`, that a wrong pass changes results."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import headrace as hr

from .cases import Case

# Some 10,000 float32 roundings, and ten times the default tolerance of `hr.check`.
_CLEAR_ERROR = 1e-3
# A wrong update may show only in what a later step reads.
_STEPS = 3


def results_of(case: Case, passes: str, feeds: Mapping[str, Any]) -> list[Any] | None:
    """The arrays of a few steps or of all a dataset's elements; None if a run is refused."""
    fetches = case.run["fetches"]
    try:
        if case.graph.value(fetches[0]).dtype == "variant":
            return list(hr.data.from_graph(case.graph, fetches[0], feeds, passes))
        session = hr.Session(case.graph, passes, inter_op_threads=1)
        if "init" in case.run:
            session.run(targets=case.run["init"])
        targets = case.run.get("targets", ())
        return [result for _ in range(_STEPS) for result in session.run(fetches, feeds, targets)]
    except hr.InvalidArgumentError:
        return None


def witness_differs(case: Case) -> bool:
    """Whether `none` and the pass clearly differ on the case's witness."""
    # A pass that cannot even be applied must raise, and not count as a difference.
    hr.optimize(
        case.graph, case.passes, fetches=case.run["fetches"], targets=case.run.get("targets", ())
    )
    before, after = (results_of(case, passes, case.witness) for passes in ("none", case.passes))
    if before is None or after is None:
        return before is not after
    return len(before) != len(after) or any(
        _differ(np.asarray(a), np.asarray(b), case.exact)
        for a, b in zip(before, after, strict=True)
    )


def _differ(a: Any, b: Any, exact: bool) -> bool:
    if a.shape != b.shape or a.dtype.kind != "f":
        return not np.array_equal(a, b)
    if exact:
        same = (a == b) & (np.signbit(a) == np.signbit(b))
        return not np.all(same | (np.isnan(a) & np.isnan(b)))
    return not np.allclose(b, a, rtol=_CLEAR_ERROR, atol=0, equal_nan=True)
