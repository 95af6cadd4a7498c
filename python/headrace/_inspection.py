"""`explain`, `profile` and `trace`: what the passes did to a graph, and where its time goes."""

import os
from typing import Any, Unpack

from . import _native
from ._reports import Report
from ._subjects import File, Run, Source, subject_of


def explain(
    graph: Source,
    passes: str = "default",
    *,
    device: str = "cpu",
    changes: bool = False,
    **run: Unpack[Run],
) -> Report:
    """Which rewrites fired, and why near misses did not, as `opt --explain --json` says.

    `changes` adds a diff for each pass that changed something.
    """
    return Report.parse(_native.explain(subject_of(graph, run, ""), passes, device, changes))


def profile(
    graph: Source,
    passes: str = "default",
    *,
    device: str = "cpu",
    threads: int = 0,
    intra_threads: int = 0,
    take: int | None = None,
    **run: Unpack[Run],
) -> Report:
    """The time of a warm run by op, source node and layer, and that of a pipeline by stage.

    A dataset is read to its end, or for `take` elements.
    """
    subject = subject_of(graph, run, "")
    return Report.parse(_native.profile(subject, passes, device, threads, intra_threads, take))


def trace(
    graph: Source,
    passes: str = "default",
    *,
    device: str = "cpu",
    threads: int = 0,
    intra_threads: int = 0,
    file: File = "",
    **run: Unpack[Run],
) -> list[dict[str, Any]]:
    """The events of a warm run, in Chrome's format. A `file` gets them too, for Perfetto."""
    subject = subject_of(graph, run, file)
    text = _native.trace(subject, passes, device, threads, intra_threads, os.fspath(file))
    events: list[dict[str, Any]] = Report.parse(text)["traceEvents"]
    return events
