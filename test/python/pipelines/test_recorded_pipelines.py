"""Every stage, source and parser against TensorFlow's recorded results, over two iterations."""

import json
import pickle
from types import SimpleNamespace

import pytest

import headrace as hr
import pipeline_cases
from pipeline_cases import FOLDER

RECORDED = json.loads((FOLDER / "recorded.json").read_text())
CASES = pipeline_cases.cases(SimpleNamespace(**vars(hr.data), string="string"))


@pytest.fixture(autouse=True)
def _in_folder(monkeypatch):
    monkeypatch.chdir(FOLDER)


def epochs(elements):
    return pipeline_cases.epochs(elements.__iter__, hr.Error)


def flat(outcome):
    """Its components in the graph's order, which keeps no structure."""
    if not isinstance(outcome, dict):
        return [] if outcome is None else [outcome]
    [(kind, items)] = outcome.items()
    if kind.lower().endswith("dict"):
        items = [item for _, item in sorted(items)]
    return [leaf for item in items for leaf in flat(item)]


@pytest.mark.parametrize("passes", ["none", "default"])
@pytest.mark.parametrize("name", RECORDED)
def test_the_serialized_form(name, passes):
    found = epochs(hr.data.from_graph(hr.load(f"{name}.pb"), passes=passes))
    assert [list(map(flat, epoch)) for epoch in found] == [
        list(map(flat, epoch)) for epoch in RECORDED[name]
    ]


@pytest.mark.parametrize("passes", ["none", "default"])
@pytest.mark.parametrize("name", CASES)
def test_our_builder(name, passes):
    assert epochs(CASES[name]().elements(passes=passes)) == RECORDED[name]


@pytest.mark.parametrize("name", CASES)
def test_a_pickled_copy(name):
    assert epochs(pickle.loads(pickle.dumps(CASES[name]()))) == RECORDED[name]
