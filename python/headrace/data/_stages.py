"""Questions about the stages that lead to a dataset."""

import re
from collections.abc import Iterable, Iterator

from .. import _native
from .._graph import Graph
from .._nodes import Node

_KEEPS_PLACES = re.compile(
    "^(Parallel|Padded)?(Map|Batch|Shuffle|Cache|Prefetch|Options|Repeat|Take|Skip|Shard|Zip)Dataset"
)


def upstream(last: Node) -> Iterator[Node]:
    """The node, and all that it is computed from."""
    seen, pending = {last.name}, [last]
    while pending:
        node = pending.pop()
        yield node
        for value in node.inputs:
            if value.node.name not in seen:
                seen.add(value.node.name)
                pending.append(value.node)


def stages_with_history(last: Node) -> dict[str, Node]:
    """The shuffles and caches, by their keys."""
    return {key: node for node in upstream(last) if (key := _native.history_key(node._handle))}


def draws_orders(stage: Node) -> bool:
    """A shuffle, or the source of random numbers."""
    return stage.op.startswith("Shuffle") or "RandomDataset" in stage.op


def reshuffles(shuffle: Node) -> bool:
    if "RandomDataset" in shuffle.op:
        return bool(shuffle.attrs.get("rerandomize_each_iteration"))
    return bool(shuffle.attrs.get("reshuffle_each_iteration", True))


def is_unseeded(shuffle: Node) -> bool:
    first = 0 if "RandomDataset" in shuffle.op else 2
    seeds = [] if shuffle.op == "ShuffleDatasetV2" else shuffle.inputs[first : first + 2]
    return all(seed.constant is None or seed.constant == 0 for seed in seeds)


def repeats_for_ever(last: Node) -> bool:
    counts = (
        node.inputs[1 if node.op == "RepeatDataset" else 4].constant
        for node in upstream(last)
        if node.op.startswith(("RepeatDataset", "ShuffleAndRepeat"))
    )
    return any(count is None or count < 0 for count in counts)


def only_change_values(last: Node) -> set[str]:
    """The names of the nodes that have no bearing on which element comes where."""
    stages = [node for node in upstream(last) if "Dataset" in node.op]
    choosing = (node for node in stages if node.inputs and not _KEEPS_PLACES.search(node.op))
    return {node.name for node in upstream(last)} - {
        node.name for stage in choosing for node in upstream(stage)
    }


def with_callees(nodes: Iterable[Node], functions: dict[str, list[Node]]) -> Iterator[Node]:
    """These and the nodes of the functions that they reach, without constants."""
    seen, pending = set(), list(nodes)
    while pending:
        node = pending.pop()
        if node.op == "Const":
            continue
        yield node
        for attr in node.attrs.values():
            for name in attr if isinstance(attr, list) else [attr]:
                if isinstance(name, str) and name in functions and name not in seen:
                    seen.add(name)
                    pending += functions[name]


def _is_random(last: Node, functions: dict[str, list[Node]]) -> bool:
    nodes = with_callees(upstream(last), functions)
    return any(
        draws_orders(node) or "seed2" in node.attrs or "token" in node.attrs for node in nodes
    )


def random_caches(graph: Graph, last: Node) -> set[str]:
    """The keys of the caches that might get other elements if they were filled again."""
    functions = graph.functions
    return {
        key
        for key, stage in stages_with_history(last).items()
        if not draws_orders(stage) and _is_random(stage, functions)
    }
