"""Starts a real llama-server on loopback, with a tiny model that talks nonsense.

    class Chat(unittest.TestCase):
        @classmethod
        def setUpClass(cls):
            cls.url = cls.enterClassContext(llama.serve())

OA_PEERS names the folder that holds the peers: `llama` (llama.cpp) and `py` (gguf and numpy).
"""
import contextlib
import os
import socket
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

START_TIMEOUT_S = 120
CONTEXT_TOKENS = 2048


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until_healthy(server, url, log):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + START_TIMEOUT_S
    while server.poll() is None and time.monotonic() < deadline:
        try:
            direct.open(f"{url}/health", timeout=5).close()
            return
        except OSError:
            time.sleep(0.1)
    raise RuntimeError(f"the server did not start:\n{log.read_text(errors='replace')[-2000:]}")


@contextlib.contextmanager
def serve(*flags, model="tiny-chat"):
    """Gives the server's URL. Embeddings need `--embeddings --pooling mean`, and reranking needs
    `--rerank` and the model "tiny-rerank"."""
    peers = Path(os.environ["OA_PEERS"])
    with tempfile.TemporaryDirectory() as folder:
        maker = Path(__file__).with_name("make_tiny_gguf.py")
        subprocess.run([peers / "py/bin/python", maker, folder], check=True)
        port = free_port()
        command = [peers / "llama/bin/llama-server", "--host", "127.0.0.1", "--port", str(port),
                   "--offline", "--no-ui", "--threads", "1", "--parallel", "1",
                   "--ctx-size", str(CONTEXT_TOKENS), "--alias", model,
                   "-m", Path(folder, f"{model}.gguf"), *flags]
        log = Path(folder, "server.log")
        with log.open("wb") as output, \
                subprocess.Popen(command, stdout=output, stderr=output) as server:
            try:
                url = f"http://127.0.0.1:{port}"
                wait_until_healthy(server, url, log)
                yield url
            finally:
                server.kill()
