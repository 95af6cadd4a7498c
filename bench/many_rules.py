"""Times 10 and 1,000 rules on one graph: `python -m bench.many_rules`."""

import statistics
import time
from typing import Any

import headrace as hr

UNARY = ["Tanh", "Sigmoid", "Relu", "Abs", "Sin", "Cos", "Exp", "Erf", "Elu", "Selu"]


def define_rule(number: int, group: str | None) -> None:
    """All start as the graph's own nodes do, and differ only further in."""

    def sides(x: Any) -> Any:
        inner = hr.op(UNARY[number % 10], x)
        return inner * (number + 2) + x, x + inner * (number + 2)

    hr.rule(sides, name=f"r{number}", group=group)


def chain(layers: int) -> hr.Graph:
    graph = hr.Graph()
    x = graph.placeholder("x", "float32", [8])
    for layer in range(layers):
        x = hr.op(UNARY[layer % 10], x) * (2 if layer % 50 == 0 else 0.5) + x
    return graph


def main() -> None:
    graph = chain(5000)
    pipelines = {}
    for count in (10, 1000):
        for number in range(count):
            define_rule(number, None)
            define_rule(number, f"group{count}")
        pipelines[f"{count} passes of one rule"] = ",".join(f"r{i}" for i in range(count))
        pipelines[f"one group of {count}"] = f"group{count}"
    seconds: dict[str, list[float]] = {label: [] for label in pipelines}
    for _ in range(15):
        for label, passes in pipelines.items():
            start = time.perf_counter()
            hr.optimize(graph, passes)
            seconds[label].append(time.perf_counter() - start)
    for label, times in seconds.items():
        print(f"{label:<26}{statistics.median(times) * 1e3:8.1f} ms")


if __name__ == "__main__":
    main()
