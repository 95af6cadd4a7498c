"""Graphs and reports draw themselves, and reports stay dicts."""

import copy
import json
import pickle
from html.parser import HTMLParser

import pytest

import headrace as hr
from headrace._reports import Report

NAME = '</td></script><img src=x onerror="alert(1)">'


class Drawing(HTMLParser):
    def __init__(self, item):
        super().__init__()
        self.tags, self.cells = [], []
        self.feed(item._repr_html_().encode().decode())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.cells.append(data)


@pytest.fixture
def graph():
    graph = hr.Graph()
    hr.op("Neg", hr.op("Identity", graph.placeholder("x", "float32", [4]), name=NAME))
    return graph


def test_a_graph_is_one_sandboxed_frame(graph):
    [(tag, attrs)] = Drawing(graph).tags
    assert (tag, attrs["sandbox"]) == ("iframe", "allow-scripts")
    assert "onerror" in attrs["srcdoc"]
    assert "<img" not in attrs["srcdoc"]


def test_a_report_is_a_dict(graph):
    plain = dict(hr.check(graph))
    report = Report(plain)
    assert report == plain == json.loads(json.dumps(report))
    assert repr(report) == repr(plain)
    for twin in (pickle.loads(pickle.dumps(report)), copy.deepcopy(report)):
        assert (type(twin), twin) == (Report, plain)
    del report["trials"]
    assert report._repr_html_() is None
    assert Report()._repr_html_() is None


def test_verdicts_are_drawn(graph):
    @hr.rule(dtypes=["int8"])
    def drawn_wrongly(a):
        return -a, a

    assert {"ok", "identity_elimination"} <= set(Drawing(Report(hr.check(graph))).cells)
    proof = Report(hr.prove("drawn_wrongly", solver=""))
    assert {"wrong", "drawn_wrongly", proof["counterexample"]} <= set(Drawing(proof).cells)
    bytes_graph = hr.Graph()
    hr.op("Neg", bytes_graph.placeholder("x", "int8", [4]))
    for command in (hr.check, hr.compare):
        assert "The results differ" in Drawing(Report(command(bytes_graph, "drawn_wrongly"))).cells
    assert "untested" in Drawing(Report(hr.check(graph, "drawn_wrongly"))).cells


def test_timings_are_drawn(graph):
    comparison = Report(hr.compare(graph, "identity_elimination", ablate=True))
    assert {comparison["verdict"], "gain over leaving it out"} <= set(Drawing(comparison).cells)
    sweep = Report(hr.sweep(graph, threads=[1]))
    sweep["best"] = sweep["rows"][0]
    assert "Best" in Drawing(sweep).cells
    for doubt in ({"best": None}, {"best_is_clear": False}):
        cells = Drawing(Report(sweep, **doubt, advice="Wait.")).cells
        assert {"No setting is measurably the best", "Wait."} <= set(cells)


def test_names_stay_text_in_profiles_explanations_and_errors(graph, headrace, tmp_path):
    graph.save(tmp_path / "model.hr")
    explained = json.loads(headrace("opt", tmp_path / "model.hr", "--explain", "--json").stdout)
    rows = [{"name": NAME, "calls": 1, "seconds": 1e-3, "share": 0.02}] * 50
    profile = Report(by_op=rows, by_node=rows, by_stage=[])
    error = Report(ok=False, verdict="error", error=NAME + "\udcff")
    for drawing in map(Drawing, (Report(explained), profile, error)):
        assert "img" not in dict(drawing.tags)
        assert any(cell.startswith(NAME) for cell in drawing.cells)
    assert "and 30 more" in Drawing(profile).cells
