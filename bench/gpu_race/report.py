"""The race's results as JSON and tables."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .launches import Launch
from .rows import MODEL_GROUPS, ModelSettings
from .side import OURS

MEASURES = LATENCY, DEVICE_TIME = ("latency", "device time")
SKIPPED_STATUS = 77


@dataclass
class Result:
    group: str
    name: str
    bytes_moved: int = 0  # each input read once, and each output written once
    seconds: dict[str, dict[str, float]] = field(default_factory=dict)  # by measure, then side
    skipped: dict[str, str] = field(default_factory=dict)  # why, by measure
    errors: dict[str, str] = field(default_factory=dict)  # by side, which is then not timed
    launches: dict[str, list[Launch]] = field(default_factory=dict)  # of one run, by side

    def fastest_peer(self, measure: str) -> str | None:
        times = self.seconds.get(measure, {})
        return min((side for side in times if side != OURS), key=times.__getitem__, default=None)

    def speedup(self, measure: str) -> float | None:
        peer = self.fastest_peer(measure)
        return self.seconds[measure][peer] / self.seconds[measure][OURS] if peer else None


@dataclass
class Report:
    machine: dict[str, Any]
    results: list[Result]
    models: ModelSettings = field(default_factory=ModelSettings)

    def bandwidth_share(self, result: Result, measure: str) -> float | None:
        """Ours, of the measured copy bandwidth. None for a row that may fit in the cache."""
        if measure not in result.seconds or result.bytes_moved < self.machine["streaming_bytes"]:
            return None
        rate = result.bytes_moved / result.seconds[measure][OURS]
        return rate / float(self.machine["copy_bytes_per_second"])

    def summaries(self) -> list[dict[str, Any]]:
        """Of the speedups over each row's fastest peer."""
        summaries = []
        for measure in MEASURES:
            for group in [*dict.fromkeys(result.group for result in self.results), "all"]:
                rows = [result for result in self.results if group in (result.group, "all")]
                speedups = {row.name: ratio for row in rows if (ratio := row.speedup(measure))}
                shares = [share for row in rows if (share := self.bandwidth_share(row, measure))]
                summaries.append(
                    {
                        "measure": measure,
                        "group": group,
                        "rows": len(rows),
                        "timed_rows": len(speedups),
                        "geomean": statistics.geometric_mean(speedups.values())
                        if speedups
                        else None,
                        "worst": min(speedups.values(), default=None),
                        "worst_row": min(speedups, key=speedups.__getitem__, default=None),
                        "least_bandwidth_share": min(shares, default=None),
                    }
                )
        return summaries

    def headline(self) -> str:
        def words(summary: dict[str, Any]) -> str:
            if not summary["timed_rows"]:
                return "skipped"
            rows = f"{summary['timed_rows']} of {summary['rows']} rows"
            return f"geomean {summary['geomean']:.2f}x, worst {summary['worst']:.2f}x, {rows}"

        totals = [summary for summary in self.summaries() if summary["group"] == "all"]
        parts = [f"{summary['measure']}: {words(summary)}" for summary in totals]
        if errors := sum(len(result.errors) for result in self.results):
            parts.append(f"{errors} errors")
        return "; ".join(parts)

    def summary_table(self) -> str:
        bandwidth = self.machine["copy_bytes_per_second"] / 1e9
        lines = [
            f"{self.machine['device']}, which copies {bandwidth:,.0f} GB/s (read and written)\n",
            "| Measure | Group | Rows | Geomean | Worst | Worst row | Least share of bandwidth |",
            "|---|---|--:|--:|--:|---|--:|",
        ]
        lines += [
            table_line(
                summary["measure"],
                summary["group"],
                f"{summary['timed_rows']} of {summary['rows']}",
                _cell(summary["geomean"], ".2f") or "skipped",
                _cell(summary["worst"], ".2f"),
                summary["worst_row"] or "",
                _cell(summary["least_bandwidth_share"], ".0%"),
            )
            for summary in self.summaries()
        ]
        notes = dict.fromkeys(
            f"- Skipped the {measure} of some rows: {why}"
            for result in self.results
            for measure, why in result.skipped.items()
        )
        errors = [
            f"- {side} failed on {result.name}: {error}"
            for result in self.results
            for side, error in result.errors.items()
        ]
        if any(result.group in MODEL_GROUPS for result in self.results):
            notes[f"- On every side, the models multiply in {self.models.precision}."] = None
        return "\n".join([*lines, "", *notes, *errors])

    def _full_table(self, measure: str) -> str:
        rows = [result for result in self.results if measure in result.seconds]
        sides = list(dict.fromkeys(side for row in rows for side in row.seconds[measure]))
        lines = [
            table_line(f"{measure.capitalize()}, µs", *sides, "Speedup", "Share of bandwidth"),
            "|---|" + "--:|" * (len(sides) + 2),
        ]
        for row in rows:
            times = {side: seconds * 1e6 for side, seconds in row.seconds[measure].items()}
            cells = [_cell(times.get(side), ",.1f") for side in sides]
            share = _cell(self.bandwidth_share(row, measure), ".0%")
            lines.append(table_line(row.name, *cells, _cell(row.speedup(measure), ".2f"), share))
        return "\n".join(lines) if rows else f"{measure.capitalize()}: skipped"

    def write(self, stem: Path) -> None:
        """As JSON and as Markdown, by adding their extensions."""
        rows = [
            asdict(result)
            | {
                "speedup": {measure: result.speedup(measure) for measure in MEASURES},
                "bandwidth_share": {
                    measure: self.bandwidth_share(result, measure) for measure in MEASURES
                },
            }
            for result in self.results
        ]
        data = {"machine": self.machine, "models": asdict(self.models)}
        text = json.dumps(data | {"summaries": self.summaries(), "rows": rows}, indent=1)
        stem.parent.mkdir(parents=True, exist_ok=True)
        Path(f"{stem}.json").write_text(text + "\n")
        tables = [self.summary_table(), *map(self._full_table, MEASURES)]
        Path(f"{stem}.md").write_text("\n\n".join(tables) + "\n", "utf-8")


def _cell(value: float | None, spec: str) -> str:
    return "" if value is None else format(value, spec)


def table_line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"
