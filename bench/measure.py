"""Runs one side of one workload in a process of its own, and reads what it cost."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("OA_BUILD", HERE.parent / "build"))
PEERS = Path(os.environ.get("OA_PEERS", BUILD / "peers"))
PYTHON = PEERS / "langgraph/bin/python"
NODE_MODULES = PEERS / "langgraph-js/node_modules"

# cpu_s and wall_s for one unit of the size; peak_bytes and stored_bytes for the whole.
Cost = dict[str, float]


@dataclass(frozen=True)
class Trial:
    side: str  # "ours", "package" for ours from Python, or the peers "python" and "js"
    workload: str
    size: int

    def is_available(self) -> bool:
        return {"python": PYTHON.exists(), "js": NODE_MODULES.exists()}.get(self.side, True)

    def is_peer(self) -> bool:
        return self.side in ("python", "js")


def command(trial: Trial, server: str, scratch: Path) -> list[str]:
    if (trial.side, trial.workload) == ("ours", "start"):
        return [str(BUILD / "oa"), "run", "two_nodes.yaml", "--store", "none"]
    program = {
        "ours": [str(BUILD / "bench/bench_workloads")],
        "package": [str(PYTHON) if PYTHON.exists() else sys.executable, "python_nodes.py"],
        "python": [str(PYTHON), "peers/python_langgraph.py"],
        "js": ["node", "--no-warnings", "peers/js_langgraph.cjs"],
    }[trial.side]
    return [*program, trial.workload, str(trial.size), server, str(scratch)]


def measure(trial: Trial, server: str) -> Cost:
    """The environment is bare, so that no setting sends a trace anywhere or picks a proxy."""
    environment = {"PATH": os.environ["PATH"], "NODE_PATH": str(NODE_MODULES),
                   "PYTHONPATH": str(BUILD / "python")}
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        store = Path(folder, "store.db")
        output = subprocess.run(
            [BUILD / "bench/bench_process", *command(trial, server, store)],
            cwd=HERE, env=environment, stdout=subprocess.PIPE, check=True, text=True,
        ).stdout
        files = [store, Path(f"{store}-wal")]
        stored_bytes = sum(path.stat().st_size for path in files if path.exists())
    own, process = (json.loads(line) for line in output.splitlines())
    if trial.workload == "start":
        if own["state"] != {"n": 2}:
            raise SystemExit(f"{trial}: the result is wrong")
        own = process
    return {
        "cpu_s": own["cpu_s"] / trial.size,
        "wall_s": own["wall_s"] / trial.size,
        "peak_bytes": process["peak_bytes"],
        "stored_bytes": stored_bytes,
    }
