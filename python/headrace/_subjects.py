"""What `check`, `compare`, `profile` and the like work on: a graph, and how to run it."""

import os
from collections.abc import Mapping
from typing import Any, TypedDict

from . import _native
from ._graph import Graph, Names, Shapes, Signature, load, name_of, names_of
from ._nodes import Value
from .data import Dataset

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


def check_keywords(run: Mapping[str, Any]) -> None:
    if unknown := run.keys() - Run.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")


def portable(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """With names for Values and Nodes, and paths that do not depend on the working folder."""
    plain = dict(arguments)
    for key, value in arguments.items():
        is_path = isinstance(value, str | os.PathLike) and not str(value).startswith("generated:")
        if key in ("graph", "reduce", "html") and is_path and value:
            plain[key] = os.path.abspath(value)
        elif key in ("fetches", "targets", "init"):
            plain[key] = names_of(value)
        elif key in ("feeds", "init_feeds", "shapes") and isinstance(value, Mapping):
            plain[key] = {name_of(name): item for name, item in value.items()}
    return plain


def subject_of(source: Source, run: Mapping[str, Any], output: File) -> _native.Subject:
    """`output` is the file that the command is to write, or empty."""
    check_keywords(run)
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
    _native.check_output(output, subject)
    return subject
