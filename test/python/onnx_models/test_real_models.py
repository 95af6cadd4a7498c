"""Public and pretrained models give ONNX Runtime's results, and so do their exports."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

import headrace as hr
from onnx_helpers import assert_close, exported, onnx, oracle

CORPUS = sorted(Path(os.environ.get("HEADRACE_ONNX_CORPUS", "/nonexistent")).glob("*/case.json"))
PRETRAINED = Path(__file__).parents[3] / "build/pretrained"
FLOAT_MODELS = ["minilm", "resnet18", "whisper_encoder", "distilgpt2", "smollm2"]


@pytest.mark.skipif(not CORPUS, reason="HEADRACE_ONNX_CORPUS names no folder of models")
@pytest.mark.parametrize("path", CORPUS, ids=lambda path: path.parent.name)
def test_corpus(path):
    case = json.loads(path.read_text("utf-8"))
    feeds = {name: np.load(path.parent / file) for name, file in case["feeds"].items()}
    wanted = [np.load(path.parent / file) for file in case["fetches"].values()]
    graph, fetches = hr.load(path.parent / case["graph"]), list(case["fetches"])
    results = {p: hr.Session(graph, p).run(fetches, feeds) for p in ("none", "default", "fast")}
    assert_close(results["default"], results["none"], 0, 0)
    for passes, got in results.items():
        assert_close(got, wanted, case["rtol"], case["atol"])
        elsewhere = oracle(exported(graph, passes)).run(fetches, feeds)
        assert_close(elsewhere, wanted, case["rtol"], case["atol"])


def pretrained(name):
    """Its path, and the feeds of its two smallest shapes."""
    if not (PRETRAINED / name / "model.onnx").exists():
        pytest.skip("left to `make test-pretrained`")
    files = sorted((PRETRAINED / name).glob("*.npz"), key=lambda file: file.stat().st_size)
    return PRETRAINED / name / "model.onnx", [dict(np.load(file)) for file in files[:2]]


def our_results(path, feed_sets, folder):
    """For each set of feeds, those of both presets and of the export."""
    graph = hr.load(path)
    hr.optimize(graph, "fast").save(folder / "out.onnx")
    onnx.checker.check_model(folder / "out.onnx")
    elsewhere = oracle(folder / "out.onnx")
    sessions = [hr.Session(graph, passes) for passes in ("default", "fast")]
    for feeds in feed_sets:
        yield [
            *(session.run(graph.outputs, feeds) for session in sessions),
            elsewhere.run(None, feeds),
        ]


@pytest.mark.parametrize("name", FLOAT_MODELS)
def test_pretrained(name, tmp_path):
    path, feed_sets = pretrained(name)
    reference = oracle(path)
    for feeds, results in zip(feed_sets, our_results(path, feed_sets, tmp_path), strict=True):
        wanted = reference.run(None, feeds)
        for got in results:
            for ours, theirs in zip(got, wanted, strict=True):
                assert_close([ours], [theirs], 0, 5e-4 * np.abs(theirs).max())


def test_pretrained_int8_differs_by_less_than_its_quantization_does(tmp_path):
    """A last bit can move a value to the next integer, so no two runtimes agree more closely."""
    path, feed_sets = pretrained("minilm_int8")
    quantized, unquantized = oracle(path), oracle(pretrained("minilm")[0])
    for feeds, results in zip(feed_sets, our_results(path, feed_sets, tmp_path), strict=True):
        wanted, truth = quantized.run(None, feeds)[0], unquantized.run(None, feeds)[0]
        error = np.linalg.norm(wanted - truth)
        for (got,) in results:
            assert np.linalg.norm(got - wanted) < error
            assert np.linalg.norm(got - truth) < 1.1 * error
