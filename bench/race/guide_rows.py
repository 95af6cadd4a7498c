"""The guide rows: `from_tf` against tf.data, on pipelines as people write them.

A time is that of one batch, over an epoch that is drained from Python. It leaves out the making of
the iterator, in which TensorFlow optimizes the pipeline.
"""

import statistics
import tempfile
import time
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import tensorflow as tf

import headrace as hr

from .guides import GUIDES
from .guides.registry import Build, seeded
from .report import Result

GROUP = "guides"
MOST_BATCHES = 200
MOST_BLOCKS = 5
CHECKED_BATCHES = 2
LEAST_SECONDS = 0.1


@dataclass
class GuideRow:
    name: str
    group: str = GROUP


def guide_rows() -> list[GuideRow]:
    return [GuideRow(name) for name in GUIDES]


def _seconds_per_batch(batches: Any) -> float:
    seconds, count = 0.0, 0
    while seconds < LEAST_SECONDS:
        iterator = iter(batches)
        began = time.perf_counter()
        count += sum(1 for _ in islice(iterator, MOST_BATCHES))
        seconds += time.perf_counter() - began
    return seconds / count


def _settings(build: Build) -> dict[str, Any]:
    untuned = tf.data.Options()
    untuned.autotune.enabled = False
    return {
        "as written": build(None),
        "AUTOTUNE maps and prefetch": build(tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE),
        "autotune off": build(None).with_options(untuned),
    }


def _best(settings: dict[str, Any]) -> str:
    for batches in settings.values():  # fills any cache
        _seconds_per_batch(batches)
    return min(settings, key=lambda name: _seconds_per_batch(settings[name]))


def race_guide(row: GuideRow, blocks: int) -> list[Result]:
    guide = GUIDES[row.name]
    with tempfile.TemporaryDirectory() as folder:
        build = guide.prepare(Path(folder))
        guide.check(hr.data.from_tf(seeded(build)), seeded(build), CHECKED_BATCHES)
        tf.random.set_seed(None)
        theirs = _settings(build)
        ours = {name: hr.data.from_tf(item) for name, item in islice(_settings(build).items(), 2)}
        setting = _best(theirs)
        sides = ours[_best(ours)], theirs[setting]
        samples = [list(map(_seconds_per_batch, sides)) for _ in range(min(blocks, MOST_BLOCKS))]
    seconds, their_seconds = map(statistics.median, zip(*samples, strict=True))
    return [Result(GROUP, row.name, seconds, their_seconds, setting, their_seconds / seconds, None)]
