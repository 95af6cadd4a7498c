import subprocess
import sys
from pathlib import Path

import pytest

import headrace as hr

ROOT = Path(__file__).parents[2]


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def identity():
    """Makes a callable that returns its one feed of a dtype."""

    def make(dtype, shape=None):
        graph = hr.Graph()
        x = graph.placeholder("x", dtype, shape)
        step = hr.Session(graph, "none").make_callable(hr.op("Identity", x), feeds=x)
        return lambda value: step(value)[0]

    return make


@pytest.fixture
def headrace():
    """Runs `python -m headrace`, and checks its exit status."""

    def run(*arguments, status=0, cwd=None):
        command = [sys.executable, "-m", "headrace", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=False, cwd=cwd)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run
