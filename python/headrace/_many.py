"""Running one command on each of a list of graphs."""

import os
import re
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from functools import partial
from typing import Any

from . import _native
from ._graph import Graph
from ._reports import Report
from ._subjects import portable
from ._workers import Job, submitted

Command = Callable[..., Report]


def names_in(*passes: str) -> set[str]:
    return set(re.findall(r"\w+", " ".join(passes)))


def outcome_of(work: Callable[[], Report]) -> Report:
    """An error becomes a report, so that it costs no other graph its own."""
    try:
        return work()
    except Exception as error:
        text = "\n".join([f"{type(error).__name__}: {error}", *getattr(error, "__notes__", ())])
        return Report(ok=False, verdict="error", error=text)


def _job(command: Command, arguments: dict[str, Any], is_timing: bool) -> Job:
    needs = names_in(arguments["passes"], arguments["baseline"])
    if isinstance(arguments["graph"], Graph):
        needs.update(arguments["graph"].op_counts)
    return Job(partial(command, **portable(arguments)), needs, is_timing)


def _arguments_of_each(graphs: Any, common: dict[str, Any]) -> list[dict[str, Any]]:
    each = [common | (dict(x) if isinstance(x, Mapping) else {"graph": x}) for x in graphs]
    if any("graph" not in arguments for arguments in each):
        raise TypeError('a dict in the list needs the key "graph"')
    for key in ("reduce", "html"):
        files = [os.path.abspath(arguments[key]) for arguments in each if arguments.get(key)]
        if len(set(files)) < len(files):
            raise TypeError(f'each graph needs its own file: [{{"graph": ..., "{key}": ...}}, ...]')
    # A misspelt pass is an error of the call, and not of each graph.
    for passes, device in {(x[key], x["device"]) for x in each for key in ("passes", "baseline")}:
        _native.check_passes(passes, device)
    return each


def report_or_reports(
    command: Command,
    graph: Any,
    common: dict[str, Any],
    executor: Executor | None,
    is_timing: bool = False,
) -> Report | list[Report]:
    if not isinstance(graph, list | tuple):
        if executor is None:
            return command(graph, **common)
        with submitted(executor, [_job(command, {"graph": graph, **common}, is_timing)]) as [job]:
            report: Report = job.result()
            return report
    each = _arguments_of_each(graph, common)
    if executor is None:
        return [outcome_of(partial(command, **arguments)) for arguments in each]
    with submitted(executor, [_job(command, arguments, is_timing) for arguments in each]) as jobs:
        return [outcome_of(job.result) for job in jobs]
