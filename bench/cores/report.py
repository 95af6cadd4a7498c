"""The efficiency of each workload, as JSON and a table."""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .workloads import GOAL_CORES, Workload


def describe_machine() -> dict[str, Any]:
    cpus = os.sched_getaffinity(0)
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    files = (Path(f"/sys/devices/system/cpu/cpu{n}/topology/thread_siblings_list") for n in cpus)
    return {
        "processor": name[1] if name else "an unnamed processor",
        "cores": len(cpus),
        "physical_cores": len({file.read_text() for file in files if file.exists()}) or len(cpus),
    }


def core_counts(cores: int) -> list[int]:
    return sorted({2**power for power in range(cores.bit_length())} | {cores})


@dataclass
class Result:
    workload: Workload
    sweep: dict[str, Any] = field(default_factory=dict)  # empty if it was skipped

    def efficiencies(self) -> dict[int, float]:
        """By the count of cores: the throughput, over that count times one core's."""
        rates = {row[self.workload.axis]: row["throughput"] for row in self.sweep.get("rows", [])}
        return {count: rate / (count * rates[1]) for count, rate in rates.items()}

    def verdict(self) -> str:
        if not self.sweep:
            return "skipped: out of time"
        if not self.sweep["ok"]:
            return f"results differ: {self.sweep['difference']}"
        if self.workload.goal is None:
            return ""
        reached = self.efficiencies().get(GOAL_CORES)
        goal = f"{self.workload.goal:.0%} on {GOAL_CORES}"
        if reached is None:
            return f"{goal}: too few cores to tell"
        return f"{goal}: {'met' if reached >= self.workload.goal else 'missed'}"


@dataclass
class Report:
    machine: dict[str, Any]
    results: list[Result]

    def table(self) -> str:
        counts = core_counts(self.machine["cores"])[1:]
        rows = [["Workload", "µs on 1 core", *(f"Efficiency on {n}" for n in counts), "Goal"]]
        rows.append(["---", *["--:"] * (len(counts) + 1), "---"])
        for result in self.results:
            cells = [""] * (len(counts) + 1)
            if efficiencies := result.efficiencies():
                one = f"{1e6 / result.sweep['rows'][0]['throughput']:,.0f}"
                cells = [one, *(f"{efficiencies[count]:.0%}" for count in counts)]
            rows.append([result.workload.title, *cells, result.verdict()])
        machine = "{processor}: {cores} cores, on {physical_cores} physical ones\n"
        return "\n".join([machine.format(**self.machine), *(f"| {' | '.join(r)} |" for r in rows)])

    def headline(self) -> str:
        cores = self.machine["cores"]
        swept = [result for result in self.results if result.sweep]
        shown = [result for result in swept if result.workload.goal] or swept
        parts = [f"{x.workload.name} {x.efficiencies()[cores]:.0%}" for x in shown]
        parts.append(f"{len(swept)} of {len(self.results)} workloads")
        return f"efficiency on {cores} cores: {', '.join(parts)}"

    def write(self, folder: Path) -> None:
        rows = [
            {"name": x.workload.title, "efficiency": x.efficiencies(), "sweep": x.sweep}
            for x in self.results
        ]
        data = {"machine": self.machine, "rows": rows}
        (folder / "cores.json").write_text(json.dumps(data, indent=1) + "\n")
        (folder / "cores.md").write_text(self.table() + "\n", "utf-8")
