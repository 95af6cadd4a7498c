"""The models of the race, each with its sets of inputs."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

PRETRAINED = Path("build/pretrained")

Feeds = dict[str, Any]


@dataclass(frozen=True)
class Row:
    group: str
    model: Path
    inputs: Path  # an .npz file, or a case.json that names .npy files

    @property
    def name(self) -> str:
        shape = f" {self.inputs.stem}" if self.inputs.suffix == ".npz" else ""
        return self.model.parent.name + shape

    def feeds(self) -> Feeds:
        if self.inputs.suffix == ".npz":
            return dict(np.load(self.inputs))
        files = json.loads(self.inputs.read_text("utf-8"))["feeds"]
        return {name: np.load(self.inputs.parent / file) for name, file in files.items()}


def _rows_in(group: str, folder: Path) -> list[Row]:
    return [
        Row(group, model, inputs)
        for model in sorted(folder.glob("*/model.onnx"))
        for inputs in sorted([*model.parent.glob("*.npz"), *model.parent.glob("case.json")])
    ]


def all_rows() -> list[Row]:
    rows = _rows_in("pretrained", PRETRAINED)
    if not rows:
        print("Skipped the pretrained models: run `make pretrained`.")
    if corpus := os.environ.get("HEADRACE_ONNX_CORPUS"):
        return rows + _rows_in("corpus", Path(corpus))
    print("Skipped the corpus: set HEADRACE_ONNX_CORPUS to a folder of models.")
    return rows
