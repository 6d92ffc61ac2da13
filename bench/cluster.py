"""Times `oa batch --queue` with one worker and with four, against a slow model."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from measure import BUILD, HERE

sys.path.append(str(HERE.parent))
from tests.support.nats_server import NatsServer  # noqa: E402
from tests.support.postgres_server import PostgresServer  # noqa: E402

OA = BUILD.resolve() / "oa"
PIPELINE = HERE / "cluster.yaml"
VARIANTS: dict[str, list[str]] = {"no budget": [], "`--budget`": ["--budget", "1000"]}


def rows_per_second(workers: int, rows: int, concurrency: int, shared: list[str],
                    options: list[str], model: str) -> float:
    """The time is that of the whole command, from its start until the output is written."""
    environment = {"PATH": os.environ["PATH"], "URL": model}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "rows.csv").write_text("n\n" + "".join(f"{n}\n" for n in range(rows)))
        for _ in range(workers):
            worker = stack.enter_context(subprocess.Popen(
                [OA, "worker", PIPELINE, "--concurrency", str(concurrency), *shared],
                env=environment, stderr=subprocess.PIPE, text=True))
            stack.callback(worker.terminate)
            assert worker.stderr
            if "Waiting" not in (said := worker.stderr.readline()):
                raise SystemExit(said)
        started = time.monotonic()
        subprocess.run([OA, "batch", PIPELINE, "rows.csv", "--output", "out.jsonl", *shared,
                        *options], cwd=folder, env=environment, check=True, capture_output=True)
        elapsed = time.monotonic() - started
        results = (folder / "out.jsonl").read_text().splitlines()
    if [json.loads(line)["state"] for line in results] != [
            {"n": n, "answer": "pong"} for n in range(rows)]:
        raise SystemExit("the results are wrong")
    return rows / elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--rows", type=int, default=512)
    parser.add_argument("--concurrency", type=int, default=8, help="of each worker")
    parser.add_argument("--delay-ms", type=int, default=2000, help="of each model call")
    arguments = parser.parse_args()

    with NatsServer() as nats, PostgresServer() as postgres, subprocess.Popen(
            [BUILD / "bench/bench_server", str(arguments.delay_ms)], stdin=subprocess.PIPE,
            stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        model = server.stdout.readline().strip()
        shared = ["--queue", nats.url, "--store", postgres.new_database()]
        print("| batch | one worker | four workers | ratio |\n|---|---|---|---|")
        for name, options in VARIANTS.items():
            rounds = [[rows_per_second(workers, arguments.rows, arguments.concurrency, shared,
                                       options, model) for workers in (1, 4)]
                      for _ in range(arguments.rounds)]
            one, four = (statistics.median(rates) for rates in zip(*rounds))
            print(f"| {name} | {one:.1f} rows/s | {four:.1f} rows/s | {four / one:.2f} |",
                  flush=True)


if __name__ == "__main__":
    main()
