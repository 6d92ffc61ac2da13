"""What the benchmarks compare, and the tables and the chart that show it."""

import math
from dataclasses import dataclass
from html import escape

from measure import Cost, Trial

Costs = dict[Trial, Cost]
MEASURES = {"cpu_s": "CPU", "wall_s": "wall", "peak_bytes": "memory", "stored_bytes": "stored"}
MAX_GROWTH = 12


@dataclass(frozen=True)
class Comparison:
    label: str
    ours: Trial
    other: Trial
    measure: str = "cpu_s"
    target: float | None = None  # the least that the other's cost may be, as a multiple of ours

    def ratio(self, costs: Costs) -> float:
        return costs[self.other][self.measure] / costs[self.ours][self.measure]


def versus(side: str, label: str, workload: str, size: int,
           **targets: float | None) -> list[Comparison]:
    ours, other = Trial("ours", workload, size), Trial(side, workload, size)
    return [Comparison(label, ours, other, measure, target) for measure, target in targets.items()]


def own(workload: str, size: int = 10_000) -> Trial:
    return Trial("ours", workload, size)


PEER_STEP = Trial("python", "loop", 10_000)
WITH_PEERS = [
    *versus("python", "a step of a 10,000-step loop", "loop", 10_000, cpu_s=400),
    *versus("python", "a whole run of a three-node chain", "chain", 2_000, cpu_s=300),
    Comparison("a step exported over OTLP", own("traced_loop"), PEER_STEP, target=50),
    Comparison("a model step, both observers, payloads on", own("traced_model_loop"), PEER_STEP),
    *versus("python", "appending 1 kB to a history of 10,000", "history", 10_000, cpu_s=200),
    *versus("python", "one of 10,000 fan-out instances", "fan_out", 10_000, cpu_s=200,
            peak_bytes=10),
    *versus("python", "one of 1,000 concurrent model calls", "model_calls", 1_000, cpu_s=10,
            wall_s=5, peak_bytes=2),
    *versus("js", "a step saved to SQLite", "saved_loop", 2_000, wall_s=None),
    *versus("js", "one of 1,000 instances saved to SQLite", "saved_fan_out", 1_000, wall_s=20),
    *versus("python", "a two-node run, start to exit", "start", 1, wall_s=30, peak_bytes=4),
    Comparison("a step of the loop, with Python nodes", Trial("package", "loop", 10_000), PEER_STEP,
               target=20),
    Comparison("a two-node run in Python, start to exit", Trial("package", "start", 1),
               Trial("python", "start", 1), "wall_s", 10),
]
WITH_OURSELVES = [
    Comparison("one of 10,000 model calls, against one of 1,000", own("model_calls"),
               own("model_calls", 1_000), target=1 / 2),
    Comparison("a saved step, against a bare synced commit", own("saved_loop", 2_000),
               own("bare_commits", 2_000), "wall_s", 1 / 1.3),
    Comparison("a saved step with its model call, against a bare synced commit",
               own("saved_calls", 2_000), own("bare_commits", 2_000), "wall_s", 1 / 1.3),
    Comparison("a step of a pipeline file, against one in C", own("pipeline_loop"), own("loop"),
               target=1 / 3),
]
GROWTH = [
    *((own(name), "cpu_s") for name in ("loop", "pipeline_loop", "traced_loop", "history",
                                        "observed_history", "dedupe_append", "merge_by_key",
                                        "fan_out")),
    (own("chain", 2_000), "cpu_s"),
    (own("traced_model_loop", 1_000), "cpu_s"),
    (own("model_calls", 1_000), "cpu_s"),
    (own("held_calls", 1_000), "peak_bytes"),
    (own("saved_loop", 2_000), "wall_s"),
    *((own(name, 1_000), measure) for name in ("saved_history", "saved_fan_out")
      for measure in ("wall_s", "stored_bytes")),
]


def tenfold(trial: Trial) -> Trial:
    return own(trial.workload, 10 * trial.size)


def all_trials() -> list[Trial]:
    pairs = [(row.ours, row.other) for row in WITH_PEERS + WITH_OURSELVES]
    pairs += [(trial, tenfold(trial)) for trial, _ in GROWTH]
    return list(dict.fromkeys(trial for pair in pairs for trial in pair))


def figure(number: float) -> str:
    return f"{float(f'{number:.3g}'):,g}"


def show(costs: Costs, trial: Trial, measure: str) -> str:
    if trial not in costs:
        return "not run"
    cost = costs[trial][measure]
    if measure.endswith("bytes"):
        return f"{figure(cost / 2**20)} MiB"
    return f"{figure(cost * 1e6)} µs" if cost < 0.005 else f"{figure(cost * 1e3)} ms"


def table(header: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def comparison_row(row: Comparison, costs: Costs, as_cost: bool) -> list[str]:
    cells = [row.label, MEASURES[row.measure]]
    cells += [show(costs, trial, row.measure) for trial in (row.ours, row.other)]
    if row.other not in costs:
        return [*cells, "", ""]
    power = -1 if as_cost else 1
    verdict = ""
    if row.target:
        verdict = f"{figure(row.target**power)}×, "
        verdict += "met" if row.ratio(costs) >= row.target else "**missed**"
    return [*cells, f"{figure(row.ratio(costs)**power)}×", verdict]


def growth_row(trial: Trial, measure: str, costs: Costs) -> list[str]:
    growth = costs[tenfold(trial)][measure] / costs[trial][measure]
    growth *= 1 if measure.endswith("bytes") else 10
    return [f"`{trial.workload}`", f"{trial.size:,}", MEASURES[measure],
            show(costs, trial, measure), show(costs, tenfold(trial), measure),
            f"{figure(growth)}×" + ("" if growth <= MAX_GROWTH else ", **missed**")]


def tables(costs: Costs) -> str:
    return "\n".join([
        table(["workload", "measure", "ours", "LangGraph", "LangGraph's is", "target"],
              [comparison_row(row, costs, False) for row in WITH_PEERS if row.ours in costs]),
        table(["workload", "measure", "this", "that", "this is", "at most"],
              [comparison_row(row, costs, True) for row in WITH_OURSELVES if row.ours in costs]),
        table(["workload", "size", "measure", "at that size", "at ten times it", "total grows"],
              [growth_row(trial, measure, costs) for trial, measure in GROWTH if trial in costs]),
    ])


def chart(costs: Costs) -> str:
    """Bars on a logarithmic scale, each with a tick at its target."""
    rows = [row for row in WITH_PEERS if row.ours in costs and row.other in costs]
    left, decade, pitch, top = 370, 110, 26, 44

    def x(ratio: float) -> float:
        return round(left + decade * max(0, math.log10(ratio)), 1)

    bottom = top + pitch * len(rows)
    parts = ['<rect width="100%" height="100%" fill="#fff"/>',
             f'<text x="{left}" y="20" font-weight="bold">LangGraph’s cost as a multiple of ours'
             ' (tick: target)</text>']
    for mark in (1, 10, 100, 1000):
        parts += [f'<path d="M{x(mark)} {top - 8}V{bottom}" stroke="#ddd"/>',
                  f'<text x="{x(mark)}" y="{bottom + 16}" text-anchor="middle">{mark:,}×</text>']
    for index, row in enumerate(rows):
        y, ratio = top + pitch * index, row.ratio(costs)
        parts += [f'<text x="{left - 8}" y="{y + 13}" text-anchor="end">{escape(row.label)}, '
                  f'{MEASURES[row.measure]}</text>',
                  f'<path d="M{left} {y + 9}H{x(ratio)}" stroke="#3b7dd8" stroke-width="16"/>',
                  f'<text x="{x(max(ratio, row.target or 1)) + 6}" y="{y + 13}">'
                  f'{figure(ratio)}×</text>']
        if row.target:
            parts.append(f'<path d="M{x(row.target)} {y - 2}v22" stroke="#222" stroke-width="2"/>')
    return (f'<svg xmlns="http://www.w3.org/2000/svg" width="820" height="{bottom + 28}" '
            'font-family="sans-serif" font-size="13">\n' + "\n".join(parts) + "\n</svg>\n")
