"""Measures a row of `oa batch` on examples/tickets, with the default settings: its CPU, and the
bytes that it leaves in the store. Programs after the first are also shown as multiples of it.

    python3 bench/batches.py build/oa [ANOTHER_OA]...
"""
import argparse
import csv
import re
import resource
import shutil
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from measure import BUILD, HERE

EXAMPLE = HERE.parent / "examples/tickets"


@dataclass(frozen=True)
class Workload:
    name: str
    words: tuple[str, ...] = ()
    uses_server: bool = False


BUDGET = ("--budget", "1000")
WORKLOADS = (Workload("canned"), Workload("canned, with a budget", BUDGET),
             Workload("over HTTP", uses_server=True),
             Workload("over HTTP, with a budget", BUDGET, uses_server=True),
             Workload("cached", ("--cache",), uses_server=True))


def write_example(folder: Path, rows: int) -> None:
    """Without its rate limits, which would set the pace, and with no two rows alike."""
    shutil.copy(EXAMPLE / "replies.yaml", folder)
    pipeline = (EXAMPLE / "pipeline.yaml").read_text()
    (folder / "pipeline.yaml").write_text(re.sub(r" *limits:.*\n", "", pipeline))
    with (EXAMPLE / "tickets.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *tickets = csv.reader(file)
    with (folder / "tickets.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        for number in range(rows):
            _, tenant, subject, body = tickets[number % len(tickets)]
            writer.writerow([number, tenant, f"{subject} ({number})", body])


def run_batch(oa: Path, workload: Workload, folder: Path, url: str, output: str) -> float:
    """Gives its seconds of CPU. `oa` fails unless every row completes."""
    environment = {"OPENAI_BASE_URL": f"{url}/tickets/v1" if workload.uses_server else "",
                   "OPENAI_API_KEY": "unused"}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(
        [oa, "batch", "pipeline.yaml", "tickets.csv", "--output", output, "--meta-column", "tenant",
         *workload.words], cwd=folder, env=environment, capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert done.returncode == 0, done.stderr
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def stored_bytes(folder: Path) -> int:
    """The store's -lock file is left out: it has one size, however many rows there are."""
    files = [folder / ".oa/store.db", folder / ".oa/store.db-wal"]
    return sum(path.stat().st_size for path in files if path.exists())


def measure(oa: Path, workload: Workload, rows: int, url: str) -> tuple[float, float]:
    """Gives a row's microseconds of CPU, and its stored bytes."""
    with tempfile.TemporaryDirectory(dir=BUILD) as name:
        folder = Path(name)
        write_example(folder, rows)
        if "--cache" in workload.words:
            run_batch(oa, workload, folder, url, "first.csv")
        before = stored_bytes(folder)
        cpu_s = run_batch(oa, workload, folder, url, "sorted.csv")
        return cpu_s * 1e6 / rows, (stored_bytes(folder) - before) / rows


def compare(programs: list[Path], workload: Workload, rows: int, rounds: int, url: str) -> None:
    samples: dict[Path, list[tuple[float, float]]] = {oa: [] for oa in programs}
    for _ in range(rounds):
        for oa in programs:
            samples[oa].append(measure(oa, workload, rows, url))
    medians = [[statistics.median(column) for column in zip(*samples[oa])] for oa in programs]
    print(workload.name)
    for oa, (cpu_us, size) in zip(programs, medians):
        print(f"  {cpu_us:6,.0f} µs ({cpu_us / medians[0][0]:.2f}×)"
              f"  {size:6,.0f} bytes ({size / medians[0][1]:.2f}×)  {oa}", flush=True)


def has_options(oa: Path, workload: Workload) -> bool:
    usage = subprocess.check_output([oa, "batch", "--help"], text=True)
    return all(word in usage for word in workload.words if word.startswith("--"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, nargs="+")
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with subprocess.Popen([BUILD / "bench/bench_server", "0"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        url = server.stdout.readline().strip()
        for workload in WORKLOADS:
            programs = [oa.resolve() for oa in arguments.programs if has_options(oa, workload)]
            compare(programs, workload, arguments.rows, arguments.rounds, url)


if __name__ == "__main__":
    main()
