"""The fusion rows: our default passes against the faster of Grappler and XLA."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf import config_pb2

import headrace as hr

from .fusable import FUSABLES, SIZES, Fusable, Library, Size, check_results
from .report import Result
from .sides import Side, thread_config
from .timing import STREAMING_BYTES, bandwidth_share, median_seconds, warm_up

TENSORFLOW = Library(
    tanh=tf.tanh,
    sigmoid=tf.sigmoid,
    rsqrt=tf.math.rsqrt,
    square=tf.square,
    maximum=tf.maximum,
    where=tf.where,
    split=lambda x, count: tf.split(x, count, -1),
    row_sum=lambda x: tf.reduce_sum(x, -1),
    row_mean=lambda x: tf.reduce_mean(x, -1, keepdims=True),
)
PEERS = ("Grappler", "XLA")
# We compile a region only once it has run for long enough to earn that back.
WARM_UP_SECONDS = 0.3
# One unfused run at the largest size takes tenths of a second.
MOST_STREAMING_BLOCKS = 7


@dataclass
class FedGraph:
    graph: Any
    feeds: list[str]  # in0:0, in1:0 ...
    fetches: list[str]  # out0:0 ...


@dataclass
class FusionRow:
    fusable: Fusable
    size: Size
    group: str = "fusion"

    @property
    def name(self) -> str:
        return f"{self.fusable.name} {self.size[0]}x{self.size[1]}"

    def build(self, uses_xla: bool = False) -> FedGraph:
        def formula(*inputs: Any) -> list[Any]:
            return self.fusable.formula(TENSORFLOW, *inputs)

        with tf.Graph().as_default() as graph:
            inputs = [
                tf.compat.v1.placeholder(tf.float32, shape, f"in{index}")
                for index, shape in enumerate(self.fusable.shapes(*self.size))
            ]
            results = (tf.function(formula, jit_compile=True) if uses_xla else formula)(*inputs)
            outputs = [tf.identity(x, f"out{index}") for index, x in enumerate(results)]
        return FedGraph(graph, [x.name for x in inputs], [x.name for x in outputs])

    def save_graph(self, folder: Path) -> None:
        """For races on machines that have no TensorFlow."""
        folder.mkdir(parents=True, exist_ok=True)
        graph_def = self.build().graph.as_graph_def()
        (folder / f"{self.name.replace(' ', '_')}.pb").write_bytes(graph_def.SerializeToString())


def fusion_rows() -> list[FusionRow]:
    return [FusionRow(fusable, size) for fusable in FUSABLES for size in SIZES]


def _our_side(fed: FedGraph, inputs: list[Any], passes: str) -> Side:
    session = hr.Session(hr.load(fed.graph.as_graph_def()), passes)
    return Side(
        passes, partial(session.make_callable(fed.fetches, fed.feeds), *inputs), [], session
    )


def _check_compiled(session: Any, fed: FedGraph, inputs: list[Any]) -> None:
    """Fails unless a run is one call. The trace of a call that is not compiled lists its ops."""
    metadata = config_pb2.RunMetadata()
    options = config_pb2.RunOptions(trace_level=config_pb2.RunOptions.SOFTWARE_TRACE)
    session.run(fed.fetches, dict(zip(fed.feeds, inputs, strict=True)), options, metadata)
    ran = [node.node_name for device in metadata.step_stats.dev_stats for node in device.node_stats]
    work = [name for name in ran if not name.startswith(("_SOURCE", "_arg", "_retval", "out"))]
    if work != ["PartitionedCall"]:
        raise AssertionError(f"XLA did not compile the whole graph: TensorFlow ran {work}")


def _peer_sides(peer: str, row: FusionRow, inputs: list[Any], is_large: bool) -> Iterator[Side]:
    """A session's callable is the cheapest way into XLA too: it skips tf.function's dispatch."""
    fed = row.build(uses_xla=peer == "XLA")
    for inter in (-1, 1, 0):
        for intra in (0,) if is_large else (0, 1):
            session = tf.compat.v1.Session(graph=fed.graph, config=thread_config(inter, intra))
            if peer == "XLA":
                _check_compiled(session, fed, inputs)
            options = config_pb2.CallableOptions(feed=fed.feeds, fetch=fed.fetches)
            step = partial(session._make_callable_from_options(options), *inputs)
            yield Side(f"{peer}, inter {inter}, intra {intra}", step, [], session)


def race_fusion(row: FusionRow, blocks: int, bandwidth: dict[str, float]) -> Result:
    inputs = row.fusable.inputs(row.size)
    reference = row.fusable.reference(inputs)
    read, written = (sum(x.nbytes for x in arrays) for arrays in (inputs, reference))
    is_large = read >= STREAMING_BYTES

    fed = row.build()
    sides = [_our_side(fed, inputs, passes) for passes in ("default", "none")]
    for peer in PEERS:
        # A short heat picks the peer's best settings, and the best of them in the race counts.
        settings = list(_peer_sides(peer, row, inputs, is_large))
        for side in settings:
            side.step()  # optimizes, or compiles
        heat = median_seconds([side.step for side in settings], 3)
        ranking = sorted(range(len(settings)), key=heat.__getitem__)
        sides += [settings[i] for i in ranking[: 1 if is_large else 2]]
    for side in sides:
        warm_up(side.step, WARM_UP_SECONDS)
        check_results(f"{row.name}, {side.setting}", side.step(), reference)

    blocks = min(blocks, MOST_STREAMING_BLOCKS) if is_large else blocks
    seconds, unfused, *rest = median_seconds([side.step for side in sides], blocks)
    theirs = {side.setting: time for side, time in zip(sides[2:], rest, strict=True)}
    setting = min(theirs, key=theirs.__getitem__)
    others = {"Headrace unfused": unfused} | {
        peer: min(time for name, time in theirs.items() if name.startswith(peer)) for peer in PEERS
    }
    share = bandwidth_share(read, written, seconds, bandwidth)
    best = theirs[setting]
    return Result(row.group, row.name, seconds, best, setting, best / seconds, share, others)
