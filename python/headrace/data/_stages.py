"""Questions about the stages that lead to a dataset."""

from collections.abc import Iterator

from .. import _native
from .._graph import Graph
from .._nodes import Node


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


def is_shuffle(stage: Node) -> bool:
    return stage.op.startswith("Shuffle")


def reshuffles(shuffle: Node) -> bool:
    return bool(shuffle.attrs.get("reshuffle_each_iteration", True))


def is_unseeded(shuffle: Node) -> bool:
    seeds = [] if shuffle.op == "ShuffleDatasetV2" else shuffle.inputs[2:4]
    return all(seed.constant is None or seed.constant == 0 for seed in seeds)


def repeats_for_ever(last: Node) -> bool:
    counts = (
        node.inputs[1 if node.op == "RepeatDataset" else 4].constant
        for node in upstream(last)
        if node.op.startswith(("RepeatDataset", "ShuffleAndRepeat"))
    )
    return any(count is None or count < 0 for count in counts)


def _is_random(last: Node, functions: dict[str, list[Node]]) -> bool:
    seen, pending = set(), list(upstream(last))
    while pending:
        node = pending.pop()
        if node.op == "Const":
            continue
        if is_shuffle(node) or "seed2" in node.attrs:
            return True
        for attr in node.attrs.values():
            for name in attr if isinstance(attr, list) else [attr]:
                if isinstance(name, str) and name in functions and name not in seen:
                    seen.add(name)
                    pending += functions[name]
    return False


def random_caches(graph: Graph, last: Node) -> set[str]:
    """The keys of the caches that might get other elements if they were filled again."""
    functions = graph.functions
    return {
        key
        for key, stage in stages_with_history(last).items()
        if not is_shuffle(stage) and _is_random(stage, functions)
    }
