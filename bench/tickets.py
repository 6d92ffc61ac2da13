"""Runs examples/tickets, two nodes and one model call, through `oa` with its default settings and
through LangGraph, and prints a Markdown table. The model is on loopback, and answers at once.

    python3 bench/tickets.py serve      # 64 clients of wrk, beside LangGraph behind uvicorn
    python3 bench/tickets.py batch      # a row, beside LangGraph with a checkpointer

What is not alike favours LangGraph. In Python its checkpoints stay in memory, while `oa` syncs each
step to disk. It keeps no calls or spans, and does not check the reply against the schema. Its time
to start is left out, and that of `oa batch` is not. But uvicorn has one worker, since workers could
not share those checkpoints, so compare the CPU for each run as well as the rate.
"""
import argparse
import csv
import json
import os
import re
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

import batches
from measure import BUILD, HERE, NODE_MODULES, PYTHON
from serving import JSON, Server

CLIENTS, WARM_UP_S = 64, 2
ROWS_AT_ONCE = 8  # the default of `oa batch`
REQUEST = json.dumps({"input": {"subject": "Checkout is down", "body": "Nobody can pay."},
                      "metadata": {"tenant": "acme"}})
WRK_SCRIPT = f"""
wrk.method, wrk.body, wrk.headers["Content-Type"] = "POST", [[{REQUEST}]], "application/json"
function done(all, latency)
  local e = all.errors
  print(all.requests, all.duration, latency:percentile(50), latency:percentile(99),
        e.connect + e.read + e.write + e.status + e.timeout)
end
"""
Command = list[str | Path]


def environment(url: str) -> dict[str, str]:
    """It is bare, so that no setting sends a trace anywhere or picks a proxy."""
    return {"PATH": os.environ["PATH"], "NODE_PATH": str(NODE_MODULES),
            "PYTHONDONTWRITEBYTECODE": "1", "OPENAI_BASE_URL": f"{url}/tickets/v1",
            "OPENAI_API_KEY": "unused"}


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def load(server: Server, folder: Path, seconds: int) -> list[str]:
    (folder / "post.lua").write_text(WRK_SCRIPT)
    before = server.cpu_s()
    output = subprocess.check_output(
        ["wrk", "-t1", f"-c{CLIENTS}", f"-d{seconds}s", "--timeout", "60s", "-s", "post.lua",
         f"http://127.0.0.1:{server.port}/runs"], cwd=folder, text=True)
    cpu_s = server.cpu_s() - before
    runs, taken_us, median_us, p99_us, errors = map(float, output.splitlines()[-1].split())
    assert runs > 0 and errors == 0, output
    return [f"{runs / taken_us * 1e6:,.0f}", f"{median_us / 1000:,.0f} ms",
            f"{p99_us / 1000:,.0f} ms", f"{cpu_s / runs * 1e6:,.0f} µs"]


def measure_server(command: Command, url: str, seconds: int) -> list[str]:
    with tempfile.TemporaryDirectory(dir=BUILD) as name:
        folder, log = Path(name), Path(name, "log")
        batches.write_example(folder, 0)
        with log.open("w") as lines, subprocess.Popen(
                command, cwd=folder, env=environment(url), stdout=lines, stderr=lines) as process:
            try:
                while not (ports := re.findall(r"on http://127.0.0.1:(\d+)\s", log.read_text())):
                    assert process.poll() is None, log.read_text()
                    time.sleep(0.01)
                server = Server(process.pid, int(ports[0]))
                with closing(server.connect()) as client:
                    client.request("POST", "/runs", REQUEST, JSON)
                    run = json.load(client.getresponse())
                assert run["state"] == {"team": "support", "urgent": False}, run
                load(server, folder, WARM_UP_S)
                return load(server, folder, seconds)
            finally:
                process.kill()


def compare_servers(url: str, seconds: int) -> None:
    print_row(f"a run, with {CLIENTS} clients", "requests a second", "median", "99th percentile",
              "CPU for each")
    print_row(*["---"] * 5)
    print_row("`oa serve`, on SQLite",
              *measure_server([BUILD / "oa", "serve", "pipeline.yaml", "--port=0"], url, seconds))
    if PYTHON.exists():
        print_row("LangGraph behind uvicorn, in memory", *measure_server(
            [PYTHON, "-m", "uvicorn", "--app-dir", HERE / "peers", "python_tickets:app", "--port=0",
             "--lifespan=off", "--loop=uvloop", "--http=httptools"], url, seconds))


def measure_our_batch(url: str, rows: int) -> tuple[float, float]:
    """Gives a row's seconds of CPU, and of the clock."""
    with tempfile.TemporaryDirectory(dir=BUILD) as name:
        batches.write_example(Path(name), rows)
        began = time.monotonic()
        cpu_s = batches.run_batch(BUILD / "oa", batches.Workload("", uses_server=True), Path(name),
                                  url, "sorted.csv")
        return cpu_s / rows, (time.monotonic() - began) / rows


def measure_peer_batch(command: Command, url: str, rows: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory(dir=BUILD) as name:
        folder = Path(name)
        batches.write_example(folder, rows)
        with (folder / "tickets.csv").open(encoding="utf-8", newline="") as file:
            (folder / "tickets.json").write_text(json.dumps(list(csv.DictReader(file))))
        cost = json.loads(subprocess.check_output([*command, "sorted.csv", str(ROWS_AT_ONCE)],
                                                  cwd=folder, env=environment(url)))
        assert (folder / "sorted.csv").read_text().lower().count(",support,false\n") == rows
        return cost["cpu_s"] / rows, cost["wall_s"] / rows


def compare_batches(url: str, rows: int) -> None:
    """The peers get a tenth of the rows, so that all take seconds."""
    costs = {"`oa batch`, on SQLite": measure_our_batch(url, rows)}
    if PYTHON.exists():
        costs["LangGraph, in memory"] = measure_peer_batch(
            [PYTHON, HERE / "peers/python_tickets.py", "tickets.csv"], url, rows // 10)
    if NODE_MODULES.exists():
        costs["LangGraph.js, on SQLite"] = measure_peer_batch(
            ["node", "--no-warnings", HERE / "peers/js_tickets.cjs", "tickets.json"], url,
            rows // 10)
    our_cpu_s, _ = next(iter(costs.values()))
    print_row("a row over HTTP", "rows a second", "CPU for each", "as a multiple")
    print_row(*["---"] * 4)
    for side, (cpu_s, wall_s) in costs.items():
        print_row(side, f"{1 / wall_s:,.0f}", f"{cpu_s * 1e6:,.0f} µs", f"{cpu_s / our_cpu_s:.1f}×")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workload", choices=["serve", "batch"])
    parser.add_argument("--seconds", type=int, default=10, help="of load on each server")
    parser.add_argument("--rows", type=int, default=10_000)
    arguments = parser.parse_args()
    with subprocess.Popen([BUILD / "bench/bench_server", "0"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as model:
        assert model.stdout
        url = model.stdout.readline().strip()
        if arguments.workload == "serve":
            compare_servers(url, arguments.seconds)
        else:
            compare_batches(url, arguments.rows)


if __name__ == "__main__":
    main()
