"""`check`, `prove`, `compare` and `sweep`. Each returns what its command prints with `--json`."""

from __future__ import annotations

import json
import os
import shutil
import sysconfig
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from functools import partial
from typing import Any, Unpack, overload

from . import _native
from ._graph import Graph
from ._many import names_in, outcome_of, report_or_reports
from ._reports import Report
from ._subjects import File, Run, Source, check_keywords, subject_of
from ._workers import Job, submitted

#: Each is a Source, or a dict with a `graph` and any other arguments that are for it alone.
Sources = list[Any] | tuple[Any, ...]


def _check(
    graph: Source,
    passes: str,
    device: str,
    baseline: str,
    tolerance: float,
    reduce: File,
    **run: Any,
) -> Report:
    subject = subject_of(graph, run, reduce)
    return Report.parse(
        _native.check(subject, passes, device, baseline, tolerance, os.fspath(reduce))
    )


def _check_block(count: int, block: int, *settings: Any) -> str:
    return _native.check_random_block(count, block, *settings)


def _check_random_on(
    executor: Executor,
    count: int,
    passes: str,
    device: str,
    baseline: str,
    tolerance: float,
    reduce: str,
) -> Report:
    def job(block: int, file: str = "") -> Job:
        work = partial(_check_block, count, block, passes, device, baseline, tolerance, file)
        return Job(work, names_in(passes, baseline))

    blocks = _native.random_block_count(count, passes, device, baseline, tolerance, reduce)
    parts = []
    with submitted(executor, [job(block) for block in range(blocks)]) as futures:
        for future in futures:
            parts.append(future.result())
            if Report.parse(parts[-1])["blame"]:
                break
    if reduce and Report.parse(parts[-1])["blame"]:
        # Only now is it known which difference is the first, and so which to write.
        with submitted(executor, [job(len(parts) - 1, os.path.abspath(reduce))]) as [future]:
            parts[-1] = future.result()
    report = Report.parse(_native.join_random_blocks(parts, passes, device))
    if "reduced" in report:
        report["reduced"]["file"] = reduce
    return report


@overload
def check(graph: Sources, passes: str = ..., **options: Any) -> list[Report]: ...
@overload
def check(graph: Source | None = None, passes: str = ..., **options: Any) -> Report: ...
def check(  # type: ignore[misc]
    graph: Source | Sources | None = None,
    passes: str = "default",
    *,
    device: str = "cpu",
    random: int = 0,
    baseline: str = "none",
    tolerance: float = 1e-4,
    reduce: File = "",
    executor: Executor | None = None,
    **run: Unpack[Run],
) -> Report | list[Report]:
    """Whether the passes leave the results alone, on `graph` or on `random` generated graphs.

    A list of graphs gives a list of reports. An `executor` shares out the graphs of either kind.
    """
    if (graph is None) == (random <= 0):
        raise TypeError("check needs either a graph or a positive `random`")
    if graph is not None:
        check_keywords(run)
        options = {"device": device, "baseline": baseline, "tolerance": tolerance, "reduce": reduce}
        return report_or_reports(_check, graph, {"passes": passes, **options, **run}, executor)
    if run:
        raise TypeError(f"{min(run)!r} needs a graph, and does not go with `random`")
    settings = (passes, device, baseline, tolerance, os.fspath(reduce))
    if executor is None:
        return Report.parse(_native.check_random(random, *settings))
    return _check_random_on(executor, random, *settings)


def _prove(passes: str, timeout: float, solver: File | None, reduce: File = "") -> Report:
    if solver is None:
        solver = shutil.which("z3", path=sysconfig.get_path("scripts")) or "z3"
    return Report.parse(_native.prove(passes, timeout, os.fspath(solver), os.fspath(reduce)))


def _prove_on(
    executor: Executor, passes: Iterable[str], timeout: float, solver: File | None, reduce: File
) -> list[Callable[[], Report]]:
    """What gives each one's report, or raises its error. A rule that several have is one job."""
    rules = [_native.rules_to_prove(item, timeout, os.fspath(reduce)) for item in passes]
    names = list(dict.fromkeys(name for own in rules for name in own))
    jobs = [Job(partial(_prove, name, timeout, solver), names_in(name)) for name in names]
    with submitted(executor, jobs) as futures:
        for future in futures:
            outcome_of(future.result)
    done = dict(zip(names, futures, strict=True))

    def join(own: list[str]) -> Report:
        proofs = [done[name].result()["rules"][0] for name in own]
        if reduce and (text := next(filter(None, (x["counterexample"] for x in proofs)), None)):
            Graph.from_text(text).save(reduce)
        return Report.parse(_native.join_proofs(json.dumps(proofs)))

    return [partial(join, own) for own in rules]


@overload
def prove(passes: str, **options: Any) -> Report: ...
@overload
def prove(passes: list[str] | tuple[str, ...], **options: Any) -> list[Report]: ...
def prove(  # type: ignore[misc]
    passes: str | list[str] | tuple[str, ...],
    *,
    timeout: float = 60,
    solver: File | None = None,
    reduce: File = "",
    executor: Executor | None = None,
) -> Report | list[Report]:
    """Whether rules are "exact", differ only by "rounding", or are "wrong", and how that was found.

    `timeout` is for each rule. `solver` is Z3's program, which is found by default; "" is none.
    A list of passes gives a list of reports. An `executor` shares out the rules.
    """
    if not isinstance(passes, list | tuple):
        if executor is None:
            return _prove(passes, timeout, solver, reduce)
        return _prove_on(executor, [passes], timeout, solver, reduce)[0]()
    if reduce:
        raise TypeError("`reduce` is one file, so join the passes with commas")
    if executor is not None:
        return list(map(outcome_of, _prove_on(executor, passes, timeout, solver, "")))
    for item in passes:
        _native.rules_to_prove(item, timeout, "")  # a misspelt name is an error of the call
    return [outcome_of(partial(_prove, item, timeout, solver)) for item in passes]


def _compare(
    graph: Source,
    passes: str,
    device: str,
    baseline: str,
    tolerance: float,
    threads: int,
    intra_threads: int,
    ablate: bool,
    html: File,
    precision: float,
    seconds: float | None,
    **run: Any,
) -> Report:
    settings = (passes, device, baseline, tolerance, threads, intra_threads, ablate)
    subject = subject_of(graph, run, html)
    return Report.parse(_native.compare(subject, *settings, os.fspath(html), (precision, seconds)))


@overload
def compare(graph: Sources, passes: str = ..., **options: Any) -> list[Report]: ...
@overload
def compare(graph: Source, passes: str = ..., **options: Any) -> Report: ...
def compare(  # type: ignore[misc]
    graph: Source | Sources,
    passes: str = "default",
    *,
    device: str = "cpu",
    baseline: str = "none",
    tolerance: float = 1e-4,
    threads: int = 0,
    intra_threads: int = 0,
    ablate: bool = False,
    precision: float = 0.05,
    seconds: float | None = None,
    html: File = "",
    executor: Executor | None = None,
    **run: Unpack[Run],
) -> Report | list[Report]:
    """Checks the results, then times the passes against the baseline.

    It samples until the speedup is known to within `precision`, or for `seconds`.
    A list of graphs gives a list of reports. On an `executor`, each has a machine to itself.
    """
    check_keywords(run)
    options = {"passes": passes, "device": device, "baseline": baseline, "tolerance": tolerance}
    options |= {"threads": threads, "intra_threads": intra_threads, "ablate": ablate, "html": html}
    options |= {"precision": precision, "seconds": seconds}
    return report_or_reports(_compare, graph, {**options, **run}, executor, is_timing=True)


def _axis(counts: int | Iterable[int]) -> list[int]:
    return list(counts) if isinstance(counts, Iterable) else [counts]


def sweep(
    graph: Source = "generated:wide",
    passes: str = "default",
    *,
    device: str = "cpu",
    threads: int | Iterable[int] = (),
    intra_threads: int | Iterable[int] = (0,),
    clients: int | Iterable[int] = (1,),
    precision: float = 0.05,
    seconds: float | None = None,
    html: File = "",
    **run: Unpack[Run],
) -> Report:
    """Times each setting of the grid, and recommends one. `precision` is for each throughput."""
    grid = (_axis(threads), _axis(intra_threads), _axis(clients))
    subject, stopping = subject_of(graph, run, html), (precision, seconds)
    return Report.parse(_native.sweep(subject, passes, device, *grid, os.fspath(html), stopping))
