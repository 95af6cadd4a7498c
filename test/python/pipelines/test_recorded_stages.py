"""What test/data/record_stages.py recorded of TensorFlow."""

import json
from pathlib import Path

import pytest

import headrace as hr
from pipeline_cases import epochs

FOLDER = Path(__file__).parents[2] / "data" / "stages"
RECORDED = json.loads((FOLDER / "recorded.json").read_text("utf-8"))


@pytest.mark.parametrize("passes", ["none", "default"])
@pytest.mark.parametrize("name", RECORDED)
def test_a_stage_gives_the_recorded_elements_and_errors(name, passes):
    elements = hr.data.from_graph(hr.load(FOLDER / f"{name}.pb"), passes=passes)
    assert epochs(elements.__iter__, hr.Error) == RECORDED[name]


def test_take_and_skip_move_before_a_map_that_cannot_fail():
    def stages(function):
        dataset = hr.data.Dataset.range(9).map(function).skip(2).take(3)
        return [
            node.op
            for node in hr.optimize(dataset.graph, "repeat(slice_pushdown)").nodes
            if node.inputs
        ]

    assert stages(lambda x: x * 2)[1:] == ["SkipDataset", "TakeDataset", "MapDataset"]
    assert stages(lambda x: 2 // x)[1:] == ["MapDataset", "SkipDataset", "TakeDataset"]
