"""Writes the stages of sparse_cases.py, and the elements that TensorFlow gives, into sparse/."""

import json
from pathlib import Path

from array_json import as_json
from sparse_cases import STAGES

FOLDER = Path(__file__).with_name("sparse")

FOLDER.mkdir(exist_ok=True)
recorded = {}
for title, build in STAGES.items():
    name, dataset = title.replace(",", "").replace(" ", "_"), build()
    (FOLDER / f"{name}.pb").write_bytes(dataset._as_serialized_graph().numpy())
    recorded[name] = [as_json(element) for element in dataset.as_numpy_iterator()]
lines = (f"{json.dumps(name)}: {json.dumps(elements)}" for name, elements in recorded.items())
(FOLDER / "recorded.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
