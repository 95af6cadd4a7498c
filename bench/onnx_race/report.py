"""The results of the race as Markdown."""

import statistics
from dataclasses import dataclass, field

from .fresh_process import Start
from .runtimes import HEADRACE, ONNX_RUNTIME, OPENVINO

RUNTIMES = (HEADRACE, ONNX_RUNTIME, OPENVINO)
HEADING = (
    "| Row | Headrace, ms | ONNX Runtime | OpenVINO | Over the faster | Share of the limit "
    "| First result, s | Peak, MiB |\n|---|--:|--:|--:|--:|---|---|---|"
)


@dataclass
class Result:
    group: str
    name: str
    seconds: dict[str, float]  # by runtime, without a peer that failed
    limit: str
    share: float
    starts: dict[str, Start] = field(default_factory=dict)

    @property
    def speedup(self) -> float:
        peers = [seconds for runtime, seconds in self.seconds.items() if runtime != HEADRACE]
        return min(peers) / self.seconds[HEADRACE]

    def table_line(self) -> str:
        times = [f"{1e3 * self.seconds[r]:.4g}" if r in self.seconds else "fails" for r in RUNTIMES]
        starts = [self.starts.get(runtime) for runtime in RUNTIMES]
        cells = [
            self.name,
            *times,
            f"{self.speedup:.2f}x",
            f"{self.share:.0%} of {self.limit}",
            " / ".join(f"{start.seconds:.2f}" if start else "-" for start in starts),
            " / ".join(str(start.peak_bytes >> 20) if start else "-" for start in starts),
        ]
        return f"| {' | '.join(cells)} |"


def summary(results: list[Result]) -> str:
    lines = ["| Rows | Count | Geometric mean | Worst | Under 0.95x |", "|---|--:|--:|---|--:|"]
    for group in [*dict.fromkeys(result.group for result in results), "all"]:
        chosen = [result for result in results if group in (result.group, "all")]
        worst = min(chosen, key=lambda result: result.speedup)
        mean = statistics.geometric_mean(result.speedup for result in chosen)
        losses = sum(result.speedup < 0.95 for result in chosen)
        lines.append(
            f"| {group} | {len(chosen)} | {mean:.2f}x | {worst.speedup:.2f}x, {worst.name} "
            f"| {losses} |"
        )
    return "\n".join(lines)
