"""Times `oa eval` over cases whose replies are cached, beside `oa batch --cache` over the same.

    python3 bench/evaluation.py build/oa [CASES]
"""
import json
import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PIPELINE = """
state: {text: string, team: {type: string, default: ""}}
models: {main: {base_url: "${URL}", model: small}}
entry: sort
nodes: {sort: {llm: {model: main, user: "{{ text }}", into: team}}}
checks:
  right: team == case.team
  close: team | similarity(case.team)
"""
REPLY = json.dumps({
    "choices": [{"message": {"role": "assistant", "content": "billing"}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 10, "completion_tokens": 1}}).encode()


class Model(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Length", str(len(REPLY)))
        self.end_headers()
        self.wfile.write(REPLY)

    def log_message(self, format: str, *arguments: object) -> None:
        pass


def measure(what: str, command: list[str], url: str) -> None:
    used, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    subprocess.run(command, env={"URL": url}, check=True, capture_output=True)
    now = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = now.ru_utime + now.ru_stime - used.ru_utime - used.ru_stime
    print(f"{what:32}{time.monotonic() - began:7.2f} s{cpu:7.2f} s of CPU, "
          f"at most {now.ru_maxrss // 1024} MiB", flush=True)


def main() -> None:
    oa, count = str(Path(sys.argv[1]).resolve()), int(sys.argv[2]) if sys.argv[2:] else 10000
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("p.yaml").write_text(PIPELINE)
        Path("cases.csv").write_text("id,text,team\n" + "".join(
            f"{n},ticket {n},{'billing' if n % 9 else 'support'}\n" for n in range(count)))
        evaluate = [oa, "eval", "p.yaml", "cases.csv", "--name"]
        measure("the first evaluation", [*evaluate, "first"], url)
        server.shutdown()
        server.server_close()
        measure("a batch from the cache",
                [oa, "batch", "p.yaml", "cases.csv", "--cache", "--output", "out.jsonl"], url)
        measure("an evaluation from the cache", [*evaluate, "second"], url)
        Path("p.yaml").write_text(PIPELINE + "  short: team | length < 9\n")
        measure("scoring again with a new check", [*evaluate, "second"], url)
        measure("oa diff", [oa, "diff", "first", "second"], url)


if __name__ == "__main__":
    main()
