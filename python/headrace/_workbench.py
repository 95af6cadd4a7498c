"""`check`, `prove`, `compare` and `sweep`. Each returns what its command prints with `--json`."""

from __future__ import annotations

import json
import os
import shutil
import sysconfig
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict, Unpack

from . import _native
from ._graph import Graph, Names, Shapes, Signature, load, name_of, names_of
from ._nodes import Value
from .data import Dataset

Report = dict[str, Any]
File = str | os.PathLike[str]
Source = Graph | Dataset | File


class Run(TypedDict, total=False):
    """What to run: by default a signature or the sinks, with seeded values for what is not fed."""

    signature: str
    fetches: Names
    targets: Names
    feeds: Mapping[Any, Any]
    init: Names
    init_feeds: Mapping[Any, Any]
    #: The seconds to wait for one run of a loop or a queue, or for one element; by default, 10.
    timeout: float
    shapes: Shapes


def _subject(source: Source, run: Run, output: File) -> _native.Subject:
    """`output` is the file that the command is to write, or empty."""
    if unknown := run.keys() - Run.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    fetches, targets, init = (
        names_of(given)
        for given in (run.get("fetches", ()), run.get("targets", ()), run.get("init", ()))
    )
    chosen, signature = Signature({}, {}), None
    if isinstance(source, Dataset):
        graph, fetches = source.graph, [source._handle.node.name]
    elif isinstance(source, str) and source.startswith("generated:"):
        graph = Graph._wrap(_native.generate(source))
    else:
        graph = source if isinstance(source, Graph) else load(source)
        if output and graph._path:
            _native.check_spares_input(output, graph._path)
        if "signature" in run or (graph.signatures and not fetches and not targets):
            signature = graph._signature_name(run.get("signature"))
            chosen = graph.signatures[signature]
    scope = graph._pinned(run.get("shapes"), signature)
    if not fetches and not targets:
        for name, result in chosen.outputs.items():
            (fetches if isinstance(result, Value) else targets).append(name)
    fetches, targets, init = (
        [name_of(chosen.outputs.get(name, name)) for name in names]
        for names in (fetches, targets, init)
    )
    feeds, init_feeds = (
        {graph._feed_name(key, signature): value for key, value in given.items()}
        for given in (run.get("feeds", {}), run.get("init_feeds", {}))
    )
    subject = _native.Subject(
        scope, fetches, targets, feeds, init, init_feeds, run.get("timeout", 10.0)
    )
    _native.check_spares_data(output, subject)
    return subject


def _parse(text: str) -> Report:
    report: Report = json.loads(text)
    return report


def check(
    graph: Source | None = None,
    passes: str = "default",
    *,
    device: str = "cpu",
    random: int = 0,
    baseline: str = "none",
    tolerance: float = 1e-4,
    reduce: File = "",
    **run: Unpack[Run],
) -> Report:
    """Whether the passes leave the results alone, on `graph` or on `random` generated graphs."""
    if (graph is None) == (random <= 0):
        raise TypeError("check needs either a graph or a positive `random`")
    if graph is None and run:
        raise TypeError(f"{min(run)!r} needs a graph, and does not go with `random`")
    settings = (passes, device, baseline, tolerance, os.fspath(reduce))
    if graph is None:
        return _parse(_native.check_random(random, *settings))
    return _parse(_native.check(_subject(graph, run, reduce), *settings))


def prove(
    passes: str, *, timeout: float = 60, solver: File | None = None, reduce: File = ""
) -> Report:
    """Whether rules are "exact", differ only by "rounding", or are "wrong", and how that was found.

    `timeout` is for each rule. `solver` is Z3's program, which is found by default; "" is none.
    """
    if solver is None:
        solver = shutil.which("z3", path=sysconfig.get_path("scripts")) or "z3"
    return _parse(_native.prove(passes, timeout, os.fspath(solver), os.fspath(reduce)))


def compare(
    graph: Source,
    passes: str = "default",
    *,
    device: str = "cpu",
    baseline: str = "none",
    tolerance: float = 1e-4,
    threads: int = 0,
    intra_threads: int = 0,
    ablate: bool = False,
    html: File = "",
    **run: Unpack[Run],
) -> Report:
    """Checks the results, then times the passes against the baseline."""
    settings = (
        passes,
        device,
        baseline,
        tolerance,
        threads,
        intra_threads,
        ablate,
        os.fspath(html),
    )
    return _parse(_native.compare(_subject(graph, run, html), *settings))


def sweep(
    graph: Source = "generated:wide",
    passes: str = "default",
    *,
    device: str = "cpu",
    threads: Iterable[int] = (),
    intra_threads: Iterable[int] = (0,),
    clients: Iterable[int] = (1,),
    html: File = "",
    **run: Unpack[Run],
) -> Report:
    """Times each setting of the grid, and names the best."""
    grid = (list(threads), list(intra_threads), list(clients))
    return _parse(_native.sweep(_subject(graph, run, html), passes, device, *grid, os.fspath(html)))
