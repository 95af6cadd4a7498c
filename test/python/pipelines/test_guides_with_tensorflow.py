"""Skipped unless TensorFlow is installed; `make test-tensorflow` runs them."""

import pytest

import headrace as hr

pytest.importorskip("tensorflow")
from bench.race.guides import GUIDES
from bench.race.guides.registry import seeded


@pytest.mark.parametrize("name", GUIDES)
def test_a_guide_gives_the_elements_of_tf_data(name, tmp_path):
    build = GUIDES[name].prepare(tmp_path)
    for passes in ("none", "default"):
        GUIDES[name].check(hr.data.from_tf(seeded(build), passes), seeded(build), most=4)
    rows = hr.data.from_tf(seeded(build)).profile(take=1)
    assert [part for row in rows for part in row["outside"] if "in TensorFlow" in part] == []
