"""Starts a real MLflow server on loopback, which takes OTLP traces and gives them back."""
import contextlib
import json
import os
import signal
import subprocess
import tempfile
import urllib.request
from pathlib import Path

from llama import free_port, wait_until_healthy


@contextlib.contextmanager
def serve():
    """Gives the server's URL."""
    programs = Path(os.environ["OA_PEERS"], "mlflow/bin")
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        command = [programs / "mlflow", "server", "--host", "127.0.0.1", "--port", str(port),
                   "--workers", "1", "--backend-store-uri", "sqlite:///mlflow.db"]
        variables = {"PATH": f"{programs}:{os.environ['PATH']}", "HOME": folder,
                     "MLFLOW_DISABLE_TELEMETRY": "true",
                     "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        log = Path(folder, "server.log")
        with log.open("wb") as output, \
                subprocess.Popen(command, cwd=folder, env=variables, stdout=output, stderr=output,
                                 start_new_session=True) as server:
            try:
                url = f"http://127.0.0.1:{port}"
                wait_until_healthy(server, url, log)
                yield url
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(server.pid, signal.SIGKILL)  # its worker too


def otel_variables(url):
    return {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{url}/v1/traces",
            "OTEL_EXPORTER_OTLP_HEADERS": "x-mlflow-experiment-id=0"}


def read_trace(url, trace_id):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{url}/api/3.0/mlflow/traces/get?trace_id=tr-{trace_id}") as answer:
        return json.load(answer)["trace"]
