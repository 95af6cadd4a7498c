"""What the workbench's commands return: a dict that draws itself in a notebook."""

import html
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_Data = Mapping[str, Any]
_MOST_ROWS = 20
_CELL = "text-align: left; padding: 2px 8px"


class _Html(str):
    """Markup of ours. Any other string is text, and is escaped."""


def _markup(item: object) -> str:
    return item if isinstance(item, _Html) else html.escape(str(item))


def _tag(name: str, *content: object, style: str = "") -> _Html:
    opening = f'{name} style="{style}"' if style else name
    return _Html(f"<{opening}>{''.join(map(_markup, content))}</{name}>")


def _headline(verdict: object, rest: str = "") -> _Html:
    return _tag("p", _tag("b", verdict), rest)


def _table(
    heading: Sequence[str], rows: Iterable[Sequence[object]], *, whole: bool = False
) -> _Html:
    def line(cell: str, items: Sequence[object]) -> _Html:
        return _tag("tr", *(_tag(cell, item, style=_CELL) for item in items))

    lines = [line("td", row) for row in rows]
    if not lines:
        return _Html("")
    shown = lines if whole else lines[:_MOST_ROWS]
    table = _tag("table", _tag("thead", line("th", heading)), _tag("tbody", *shown))
    rest = len(lines) - len(shown)
    return _tag("div", table, _tag("p", f"and {rest} more") if rest else "")


def _bar(fraction: float, text: str) -> _Html:
    shape = f"display: inline-block; height: 0.8em; width: {120 * fraction:.0f}px"
    return _tag("span", _tag("span", style=f"{shape}; background: #4a90d9"), f" {text}")


def _duration(seconds: float) -> str:
    for unit, scale in (("s", 1), ("ms", 1e3), ("us", 1e6)):
        if seconds * scale >= 0.9995:
            return f"{seconds * scale:.3g} {unit}"
    return f"{seconds * 1e9:.0f} ns"


def _gain(row: _Data) -> str:
    low, high = row["interval"]
    return f"{row['speedup']:.2f}x (99% interval {low:.2f} to {high:.2f})"


def _draw_error(report: _Data) -> list[_Html]:
    return [_headline("error"), _tag("pre", report["error"])]


def _draw_check(report: _Data) -> list[_Html]:
    rewrites = _table(["pass", "rewrites"], report["rewrites"].items())
    if report["verdict"] == "untested":
        return [_headline("untested", f": {report['reason']}"), rewrites]
    if not report["ok"]:
        found = [(key, report[key]) for key in ("inputs", "pass", "rewrite") if report.get(key)]
        headline = _headline("The results differ", f": {report['difference']}")
        return [headline, *(_tag("p", f"{key}: ", _tag("code", text)) for key, text in found)]
    how = "bit for bit" if report["exact"] else f"with a worst error of {report['worst_error']:.2g}"
    return [
        _headline("ok", f": the results match {how}, in {report['trials']} trials"),
        rewrites or _tag("p", "No pass rewrote anything, so this shows nothing about them."),
    ]


def _draw_proofs(report: _Data) -> list[_Html]:
    def methods(rule: _Data) -> str:
        return ", ".join(f"{dtype}: {method}" for dtype, method in rule["methods"].items())

    rules = report["rules"]
    rows = [(rule["rule"], rule["verdict"], rule["reason"], methods(rule)) for rule in rules]
    return [
        _headline(report["verdict"]),
        _table(["rule", "verdict", "reason", "how it was found"], rows, whole=True),
        *(_tag("pre", rule["counterexample"]) for rule in rules if rule["counterexample"]),
    ]


def _draw_comparison(report: _Data) -> list[_Html]:
    if not report["ok"]:
        return [_headline("The results differ", f", so nothing was timed: {report['difference']}")]
    sides = [report["baseline"], report["candidate"]]
    slowest = max(side["median_seconds"] for side in sides)
    costs = [
        (
            side["passes"],
            _bar(side["median_seconds"] / slowest, _duration(side["median_seconds"])),
            _duration(side["optimize_seconds"]),
            _duration(side["compile_seconds"]),
            f"{side['peak_bytes']:,}",
        )
        for side in sides
    ]
    gains = [(x["pass"], x["rewrites"], _gain(x), x["verdict"]) for x in report.get("ablation", ())]
    return [
        _headline(report["verdict"], f": {_gain(report)}"),
        _table(["passes", f"per {report['unit']}", "optimize", "compile", "peak bytes"], costs),
        _table(["pass", "rewrites", "gain over leaving it out", "verdict"], gains, whole=True),
    ]


def _draw_sweep(report: _Data) -> list[_Html]:
    settings = ("threads", "intra_threads", "clients")
    most = max(row["throughput"] for row in report["rows"])
    rows = [
        (
            *(row[key] for key in settings),
            _duration(row["median_seconds"]),
            _duration(row["p99_seconds"]),
            _bar(row["throughput"] / most, f"{row['throughput']:,.1f}"),
        )
        for row in report["rows"]
    ]
    if not report["ok"]:
        headline = _headline("The results differ", f": {report['difference']}")
    elif (best := report["best"]) and report.get("best_is_clear", True):
        headline = _headline("Best", ": " + ", ".join(f"{key}={best[key]}" for key in settings))
    else:
        headline = _headline("No setting is measurably the best")
    return [
        headline,
        _table([*settings, "median", "p99", f"{report['unit']}s/s"], rows, whole=True),
    ]


def _draw_profile(report: _Data) -> list[_Html]:
    def cells(row: _Data) -> tuple[object, ...]:
        share = _bar(row["share"], f"{row['share']:.1%}")
        peak = f"{row['peak_share']:.0%} ({row['bound']})" if row.get("peak_share") else ""
        return row["name"], row["calls"], _duration(row["seconds"]), share, peak

    columns = ["calls", "time", "share", "of peak"]
    # A pipeline's nodes only build it.
    kinds = ["stage"] if report.get("by_stage") else ["op", "layer", "node"]
    parts = [_table([kind, *columns], map(cells, report.get(f"by_{kind}", ()))) for kind in kinds]
    if report.get("warm") is False:
        parts.insert(0, _tag("p", "This is the first run, which could not safely be repeated."))
    return parts


def _draw_explanation(report: _Data) -> list[_Html]:
    def reason(event: _Data) -> str:
        return str(event["text"]).partition(f"{event['node']}: ")[2]

    passes = [
        (row["name"], row["rewrites"], _duration(row["seconds"]))
        for row in report["passes"]
        if row["rewrites"]
    ]
    events = report["explanation"]
    declined = Counter((event["pass"], reason(event)) for event in events if not event["fired"])
    every = [(x["pass"], "fired" if x["fired"] else "declined", x["text"]) for x in events]
    return [
        _headline(f"{report['nodes_before']} nodes → {report['nodes_after']} nodes"),
        _table(["pass", "rewrites", "time"], passes, whole=True),
        _table(["pass", "declined because", "nodes"], ((*k, n) for k, n in declined.most_common())),
        _tag("details", _tag("summary", "Node by node"), _table(["pass", "", "what"], every)),
    ]


#: By a key that only that kind of report has.
_DRAWINGS = {
    "error": _draw_error,
    "exercised": _draw_check,
    "rules": _draw_proofs,
    "speedup": _draw_comparison,
    "rows": _draw_sweep,
    "by_op": _draw_profile,
    "explanation": _draw_explanation,
}


class Report(dict[str, Any]):
    """The keys that a command prints with `--json`."""

    @classmethod
    def parse(cls, text: str) -> "Report":
        return cls(json.loads(text))

    def _repr_html_(self) -> str | None:
        """None, which makes a notebook show the dict, if keys have been taken out of it."""
        try:
            parts = next(draw for key, draw in _DRAWINGS.items() if key in self)(self)
        except (StopIteration, KeyError):
            return None
        if advice := self.get("advice"):
            parts.append(_tag("p", advice))
        text = re.sub("[\ud800-\udfff]", "\ufffd", "".join(parts))  # bytes that are no UTF-8
        # Without these classes, a notebook would take a name with dollar signs for a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{text}</div>'
