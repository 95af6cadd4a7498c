"""Skipped unless TensorFlow is installed; `make test-tensorflow` runs them."""

import pytest

import headrace as hr

pytest.importorskip("tensorflow")
from bench.race.guides import GUIDES


@pytest.mark.parametrize("name", GUIDES)
def test_a_guide_gives_the_elements_of_tf_data(name, tmp_path):
    build = GUIDES[name].builder(tmp_path)
    for passes in ("none", "default"):
        GUIDES[name].check(hr.data.from_tf(build(None), passes), build(None), most=4)
