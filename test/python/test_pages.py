"""The page of `compare --html`. What its script does is tested where Chromium is installed."""

import html
import json
import os
import re
import shutil
import subprocess
from urllib.parse import unquote

import pytest

import headrace as hr

HOSTILE = os.fsdecode(b'</script><img src=x onerror="document.title=1"><!--\xff')
LAYERS = 30


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    graph = hr.Graph()
    x = graph.placeholder("x", "float32", [64])
    for layer in range(LAYERS):
        for op, name in [("Identity", HOSTILE), ("Sin", "sine"), ("Cos", "cosine")]:
            x = hr.op(op, x, name=f"layer_{layer}/{name}")
        x = hr.op("Cumsum", x, 0, name=f"layer_{layer}/sum")
    path = tmp_path_factory.mktemp("pages") / "page.html"
    hr.compare(graph, "identity_elimination,elementwise_fusion", html=path)
    return path.read_text("utf-8")


def cards_of(page):
    """By the ops that were rewritten: the pass, the count and the time."""
    card = r'<h3>(\S+) <span class="count">&times; (\d+).*?"time">(.*?)</p><p class="ops">(.*?)<'
    return {
        html.unescape(ops): (name, int(n), time) for name, n, time, ops in re.findall(card, page)
    }


def data_of(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page, re.DOTALL)[1])


def seconds_in(text):
    scales = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
    return [float(value) * scales[unit] for value, unit in re.findall(r"([\d.]+) (\w?s)\b", text)]


def test_each_distinct_rewrite_is_shown_once(page):
    assert {ops: card[:2] for ops, card in cards_of(page).items()} == {
        "Identity -> an existing value": ("identity_elimination", LAYERS),
        "Sin, Cos -> _Fused": ("elementwise_fusion", LAYERS),
    }
    labels = [
        [[box["label"] for box in x["boxes"]] for x in pair] for pair in data_of(page)["rewrites"]
    ]
    assert sorted(labels) == [[["Identity", "a"], ["a"]], [["Sin", "Cos", "a"], ["_Fused", "a"]]]


def test_the_time_of_a_rewrite_is_that_of_its_nodes(page):
    def total(module, ops):
        return sum(row[9] for row in module["main"] if module["strings"][row[3]] in ops) * 1e-9

    before, after = data_of(page)["modules"]
    wanted = [total(before, {"Sin", "Cos"}), total(after, {"_Fused"})]
    assert seconds_in(cards_of(page)["Sin, Cos -> _Fused"][2]) == pytest.approx(wanted, rel=0.01)


def test_rewrites_are_timed_through_the_calls_of_a_saved_model(root, tmp_path):
    hr.compare(root / "examples/encoder", html=tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    times = [time for name, _, time in cards_of(page).values() if name == "reduction_fusion"]
    assert {len(seconds_in(time)) for time in times} == {2}
    assert "calls are inlined" in page
    assert len(page) < 400_000


def test_the_page_loads_nothing_and_names_stay_text(page):
    assert "default-src 'none'" in page
    assert (page.count("</script"), page.count("<img"), page.count("<!--")) == (3, 0, 0)
    assert "Chris Pettitt" in page  # dagre's licence asks for its notice


def in_browser(page, script, folder):
    """What `script` returns, once the page's own has run."""
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("needs Chromium")
    driver = f"""<script>
        const all = (selector) => [...document.querySelectorAll(selector)];
        const found = JSON.stringify((() => {{ {script} }})());
        document.body.textContent = encodeURIComponent(found);
    </script>"""
    (folder / "driven.html").write_text(page + driver, "utf-8")
    flags = ["--headless", "--no-sandbox", "--dump-dom", f"--user-data-dir={folder}"]
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = [chromium, *flags, *offline, (folder / "driven.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return json.loads(unquote(re.search(r"<body>(.*?)</body>", shown, re.DOTALL)[1]))


def test_a_search_opens_the_layer_of_its_match(page, tmp_path):
    script = """
        const openLayers = () => all(".pane .open > .first").map((text) => text.textContent);
        const atFirst = openLayers();
        const [field] = all("input");
        field.value = "onerror";
        field.dispatchEvent(new Event("input"));
        for (const _ of [1, 2]) field.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
        return {
            opened: openLayers().filter((name) => !atFirst.includes(name)),
            statuses: all(".status").map((status) => status.textContent),
            details: all(".details")[0].textContent,
            counts: [all(".sketches svg").length, all("img").length],
        };"""
    found = in_browser(page, script, tmp_path)
    assert found["opened"][-1].endswith("layer_1")
    assert found["statuses"] == [f"2 of {LAYERS}", "0 found"]
    assert found["details"].startswith(f"layer_1/{HOSTILE[:-1]}\ufffd\nIdentity")
    assert found["counts"] == [4, 0]


def test_thousands_of_nodes_without_scopes_are_folded_into_ranges(tmp_path):
    graph = hr.Graph()
    x = graph.placeholder("x")
    for _ in range(5000):
        x = hr.op("Sin", x)
    page = html.unescape(re.search(r'srcdoc="(.*?)"', graph._repr_html_(), re.DOTALL)[1])
    assert len(page) < 500_000
    counts = in_browser(page, 'return all(".box").map((box) => box.item.count);', tmp_path)
    assert (len(counts) <= 60, sum(counts)) == (True, 5001)
