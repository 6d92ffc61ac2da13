"""Measures the commands whose work grows with a table or a store: `--limit 20` on a million rows,
repeating a finished batch of 100,000 rows, and `oa runs --where` among that batch's runs.

    python3 bench/large_tables.py build/oa [ANOTHER_OA]...
"""
import argparse
import csv
import os
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

TABLE_ROWS, BATCH_ROWS, TENANTS, LIMIT = 1_000_000, 100_000, 1000, 20
PIPELINE = """
state: {text: string, label: {type: string, default: ""}}
models: {main: {model: small, replies: [billing]}}
entry: classify
nodes: {classify: {llm: {model: main, user: "Classify: {{ text }}", into: label}}}
"""
BATCH = ("batch", "pipeline.yaml", "rows.csv", "--output", "out.csv", "--meta-column", "tenant")


def prepare(folder: Path, rows: int) -> None:
    (folder / "pipeline.yaml").write_text(PIPELINE)
    with (folder / "rows.csv").open("w") as table:
        table.write("id,tenant,text\n")
        table.writelines(f"{row},t{row % TENANTS},I was charged twice for order {row} last week\n"
                         for row in range(rows))


def run(oa: Path, folder: Path, *words: str, status: int = 0) -> tuple[float, str]:
    """Gives the command's CPU seconds and what it printed."""
    with (folder / "printed").open("w") as printed:
        process = subprocess.Popen([oa.resolve(), *words], cwd=folder, env={"PATH": os.defpath},
                                   stdout=printed, stderr=subprocess.DEVNULL)
    _, ending, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(ending)
    assert process.returncode == status, f"oa {words[0]} ended with {process.returncode}"
    return usage.ru_utime + usage.ru_stime, (folder / "printed").read_text()


def count_statuses(folder: Path) -> Counter[str]:
    with (folder / "out.csv").open(encoding="utf-8-sig", newline="") as output:
        return Counter(row["status"] for row in csv.DictReader(output))


def measure_limit(oa: Path, rows: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        prepare(folder, rows)
        cpu_s, _ = run(oa, folder, *BATCH, "--limit", str(LIMIT), status=3)
        assert count_statuses(folder) == {"completed": LIMIT, "pending": rows - LIMIT}
    return {f"--limit {LIMIT} on {rows:,} rows": cpu_s}


def measure_finished(oa: Path, rows: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        prepare(folder, rows)
        run(oa, folder, *BATCH)
        repeat_s, _ = run(oa, folder, *BATCH)
        (folder / "out.csv").unlink()
        rewrite_s, _ = run(oa, folder, *BATCH)
        assert count_statuses(folder) == {"completed": rows}
        where_s, printed = run(oa, folder, "runs", "--where", "tenant=t0")
        assert "completed" in printed
    return {f"repeating a batch of {rows:,} rows": repeat_s,
            "the same, with its output deleted": rewrite_s,
            f"oa runs --where among {rows:,} runs": where_s}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, nargs="+")
    parser.add_argument("--divide", type=int, default=1, help="make the sizes this much smaller")
    arguments = parser.parse_args()
    first: dict[str, float] = {}
    for oa in arguments.programs:
        print(oa)
        costs = (measure_limit(oa, TABLE_ROWS // arguments.divide)
                 | measure_finished(oa, BATCH_ROWS // arguments.divide))
        first = first or costs
        for what, cpu_s in costs.items():
            print(f"  {what:36}{cpu_s:8.3f} s of CPU, {cpu_s / first[what]:6.3f} times the first")


if __name__ == "__main__":
    main()
