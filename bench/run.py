"""Runs the benchmarks, taking turns between the sides, and prints medians and ratios."""

import argparse
import resource
import statistics
import subprocess
import sys
from pathlib import Path

import report
from measure import BUILD, Cost, Trial, measure

# Ours take milliseconds, so one interruption weighs more, and they run more often in each round.
REPEATS = {"ours": 3, "package": 3, "python": 1, "js": 1}


def run_rounds(trials: list[Trial], rounds: int, server: str) -> report.Costs:
    samples: dict[Trial, list[Cost]] = {trial: [] for trial in trials}
    for number in range(rounds):
        print(f"Round {number + 1} of {rounds}", file=sys.stderr)
        for trial in trials:
            samples[trial] += [measure(trial, server) for _ in range(REPEATS[trial.side])]
    return {trial: {key: statistics.median(cost[key] for cost in costs) for key in costs[0]}
            for trial, costs in samples.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--alone", action="store_true", help="run no peer")
    parser.add_argument("--chart", type=Path, help="also draw the ratios in this SVG file")
    arguments = parser.parse_args()

    trials = [trial for trial in report.all_trials()
              if not trial.is_peer() or (trial.is_available() and not arguments.alone)]
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with subprocess.Popen([BUILD / "bench/bench_server"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        costs = run_rounds(trials, arguments.rounds, server.stdout.readline().strip())
    print(report.tables(costs), end="")
    if arguments.chart:
        arguments.chart.write_text(report.chart(costs), encoding="utf-8")


if __name__ == "__main__":
    main()
