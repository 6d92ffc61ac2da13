"""Measures `oa serve`: requests for each second of its CPU, memory with 1,000 open streams, a
listing of one tenant's waiting runs among 100,000, and the CPU that it then uses while idle.

    python3 bench/serving.py build/oa [ANOTHER_OA]...
"""
import argparse
import contextlib
import http.client
import json
import os
import re
import resource
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

STREAMS, RUNS, TENANTS, CONNECTIONS, LISTINGS, IDLE_S = 1000, 100_000, 20, 16, 9, 10
JSON = {"Content-Type": "application/json"}
PAUSING = """
state: {waits: {type: bool, default: false}, ok: {type: bool, default: false}}
entry: route
nodes:
  route: {set: {}, next: [{if: waits, to: ask}, {to: END}]}
  ask: {suspend: {accept: [ok], expires_s: 86400}}
"""
ASKING = """
state: {answer: {type: string, default: ""}}
models: {main: {base_url: "${URL}", model: small}}
entry: ask
nodes: {ask: {llm: {model: main, user: Hi, into: answer, stream: true}}}
"""
FIRST_TOKEN = (b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"
               b'data: {"choices": [{"delta": {"content": "Hello"}}]}\n\n')


@dataclass
class Server:
    pid: int
    port: int

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)

    def status(self, name: str) -> int:
        return int(re.findall(rf"{name}:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[0])

    def cpu_s(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def ask(self, count: int, method: str, path: str, body: Callable[[int], str | None]) -> None:
        connections = [self.connect() for _ in range(CONNECTIONS)]
        for first in range(0, count, CONNECTIONS):
            for offset, connection in enumerate(connections):
                connection.request(method, path, body(first + offset), JSON)
            for connection in connections:
                reply = connection.getresponse()
                assert reply.read() and reply.status in (200, 202), reply.status


@contextlib.contextmanager
def serve(oa: Path, pipeline: str, *words: str, url: str = "") -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pipeline.yaml").write_text(pipeline)
        log = Path(folder, "log")
        with log.open("w") as errors, subprocess.Popen(
                [oa.resolve(), "serve", "pipeline.yaml", "--port", "0", *words],
                cwd=folder, env={"URL": url}, stderr=errors) as process:
            try:
                while not (ports := re.findall(r"serving .*:(\d+)\n", log.read_text())):
                    assert process.poll() is None, log.read_text()
                    time.sleep(0.01)
                yield Server(process.pid, int(ports[0]))
            finally:
                process.kill()


def measure_requests(oa: Path) -> None:
    for what, count, store, method, path, body in (
            ("GET /healthz", 16000, "none", "GET", "/healthz", None),
            ("POST /runs, no store", 8000, "none", "POST", "/runs", "{}"),
            ("POST /runs, SQLite", 1600, "runs.db", "POST", "/runs", "{}")):
        with serve(oa, PAUSING, "--store", store) as server:
            before = server.cpu_s()
            server.ask(count, method, path, lambda _: body)
            print(f"  {what:24}{count / (server.cpu_s() - before):8,.0f} for each CPU second")


def measure_streams(oa: Path, joined: bool) -> None:
    with contextlib.ExitStack() as stack:
        model = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=STREAMS))
        server = stack.enter_context(
            serve(oa, ASKING, url=f"http://127.0.0.1:{model.getsockname()[1]}"))
        for _ in range(STREAMS):
            client = stack.enter_context(contextlib.closing(server.connect()))
            # Clients keep their connections, and one that was used before has touched more memory.
            client.request("GET", "/healthz")
            client.getresponse().read()
            client.request("POST", "/runs?wait=false" if joined else "/runs", "{}",
                           {**JSON, "Accept": "text/event-stream"})
            call = stack.enter_context(model.accept()[0])
            call.recv(65536)
            if joined:
                client.request("GET", f"/runs/{json.load(client.getresponse())['run_id']}/events")
            stream = stack.enter_context(client.getresponse())
            call.sendall(FIRST_TOKEN)
            next(line for line in stream if b"Hello" in line)
        print(f"  {STREAMS:,} {'joined' if joined else 'open':6} streams    "
              f"{server.status('VmRSS') // 1024:8} MiB, {server.status('Threads'):,} threads")


def measure_listing(oa: Path) -> None:
    with serve(oa, PAUSING) as server:
        server.ask(RUNS, "POST", "/runs", lambda number: json.dumps(
            {"input": {"waits": number % 11 == 0}, "metadata": {"tenant": f"t{number % TENANTS}"}}))
        connection = server.connect()
        for query in ("status=suspended&where=tenant=t7", "status=suspended&where=tenant=none",
                      "status=suspended&where=tenant=t7&limit=1000",
                      "status=failed&where=tenant=t7"):
            times, before = [], server.cpu_s()
            for _ in range(LISTINGS):
                began = time.monotonic()
                connection.request("GET", f"/runs?{query}")
                page = connection.getresponse().read()
                times.append(time.monotonic() - began)
            cpu_ms = (server.cpu_s() - before) * 1000 / LISTINGS
            print(f"  {query:46}{statistics.median(times) * 1000:6.1f} ms, "
                  f"{cpu_ms:.0f} ms of CPU, for "
                  f"{len(json.loads(page)['runs'])} of {RUNS:,} runs")
        before = server.cpu_s()
        time.sleep(IDLE_S)
        print(f"  idle, while an eleventh of them wait: "
              f"{(server.cpu_s() - before) * 1000 / IDLE_S:.0f} ms of CPU for each second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, nargs="+")
    arguments = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    for oa in arguments.programs:
        print(oa)
        measure_requests(oa)
        for joined in (False, True):
            measure_streams(oa, joined)
        measure_listing(oa)


if __name__ == "__main__":
    main()
