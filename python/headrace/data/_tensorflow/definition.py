"""Reading and editing the GraphDef of a pipeline."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .module import tensorflow

OUTPUT = "dataset"


def producer_of(tensor_name: str) -> str:
    return tensor_name.removeprefix("^").partition(":")[0]


def functions_named_by(node: Any) -> list[str]:
    named = (function for attr in node.attr.values() for function in (attr.func, *attr.list.func))
    return [function.name for function in named if function.name]


def declare(node: Any, dtypes: Iterable[int], shapes: Iterable[Any]) -> None:
    node.attr["output_types"].list.SetInParent()
    node.attr["output_types"].list.type.extend(dtypes)
    node.attr["output_shapes"].list.SetInParent()
    node.attr["output_shapes"].list.shape.extend(shapes)


def become(node: Any, op: str, inputs: Sequence[str] = ()) -> None:
    """Leaves it only its name."""
    node.op = op
    node.input[:] = inputs
    node.attr.clear()


class Definition:
    def __init__(self, serialized: bytes) -> None:
        self.proto = tensorflow().compat.v1.GraphDef.FromString(serialized)
        self.functions = {item.signature.name: item for item in self.proto.library.function}

    @property
    def nodes(self) -> dict[str, Any]:
        return {node.name: node for node in self.proto.node}

    def called_by(self, nodes: Iterable[Any]) -> dict[str, Any]:
        """The functions that these reach, directly or not."""
        found, pending = {}, list(nodes)
        while pending:
            node = pending.pop()
            for name in (node.op, *functions_named_by(node)):
                if name in self.functions and name not in found:
                    found[name] = self.functions[name]
                    pending += found[name].node_def
        return found

    def inside(self, nodes: Iterable[Any]) -> Iterator[Any]:
        """The nodes of those functions."""
        return (node for item in self.called_by(nodes).values() for node in item.node_def)

    def upstream(self, name: str) -> list[Any]:
        nodes, seen, pending = self.nodes, {name}, [name]
        while pending:
            producers = set(map(producer_of, nodes[pending.pop()].input)) - seen
            seen |= producers
            pending += producers
        return [node for node in self.proto.node if node.name in seen]

    def is_random(self, name: str) -> bool:
        nodes = self.upstream(name)
        return any(
            "seed2" in node.attr or re.search("Shuffle|Random.*Dataset|Rng", node.op)
            for node in (*nodes, *self.inside(nodes))
        )

    def part(self, name: str = OUTPUT) -> bytes:
        """What that node needs, as a pipeline of its own."""
        part, nodes = type(self.proto)(versions=self.proto.versions), self.upstream(name)
        part.node.extend(nodes)
        part.library.function.extend(self.called_by(nodes).values())
        if name != OUTPUT:
            part.node.append(self.nodes[OUTPUT])
            part.node[-1].input[:] = [name]
        return bytes(part.SerializeToString())
