"""Writes the pipelines of stage_cases.py, and the outcomes that TensorFlow gives, into stages/."""

import json
import re
from pathlib import Path

import tensorflow as tf

from pipeline_cases import epochs
from stage_cases import STAGES

FOLDER = Path(__file__).with_name("stages")


def flat(*element):
    """As `from_graph` yields it."""
    components = tf.nest.flatten(element)
    return components[0] if len(components) == 1 else tuple(components)


FOLDER.mkdir(exist_ok=True)
lines = []
for title, build in STAGES.items():
    tf.random.set_seed(3)
    name, dataset = re.sub(r"\W+", "_", title).strip("_"), build().take(30).map(flat)
    (FOLDER / f"{name}.pb").write_bytes(dataset._as_serialized_graph().numpy())
    lines.append(f'"{name}": {json.dumps(epochs(dataset.as_numpy_iterator, tf.errors.OpError))}')
(FOLDER / "recorded.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
