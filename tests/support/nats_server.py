"""A NATS server of a test's own, with JetStream, on loopback, in a temporary folder.

    with NatsServer() as server:
        print(server.url)
        server.restart()
"""
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from http.client import HTTPConnection
from typing import Any

START_SECONDS = 120


def find_program() -> str:
    """Debian keeps it in a folder that is not on every user's PATH."""
    found = shutil.which("nats-server", path=os.environ["PATH"] + ":/usr/sbin")
    if not found:
        raise FileNotFoundError("the tests need nats-server: install nats-server")
    return found


class NatsServer:
    def __init__(self, *flags: str, jetstream: bool = True) -> None:
        self.flags = [*flags, "--jetstream"] if jetstream else flags
        self.password = "pw" + secrets.token_hex(8)
        self.process: subprocess.Popen[bytes] | None = None
        # Bound but never listening, so no other test gets the port while the server is down.
        self.reservation = socket.socket()
        self.reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reservation.bind(("127.0.0.1", 0))
        self.port = self.reservation.getsockname()[1]
        self.monitor_port = -1  # the server chooses

    def __enter__(self) -> "NatsServer":
        self.folder = tempfile.mkdtemp(prefix="oa-nats-")
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self.reservation.close()
        shutil.rmtree(self.folder)

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.port}"

    @property
    def url(self) -> str:
        return f"nats://oa:{self.password}@{self.address}"

    def _is_ready(self, pid: int) -> bool:
        with suppress(OSError, ValueError):
            with open(f"{self.folder}/nats-server_{pid}.ports", "rb") as file:
                ports = json.load(file)
            self.monitor_port = int(ports["monitoring"][0].rpartition(":")[2])
            socket.create_connection(("127.0.0.1", self.port)).close()
            return True
        return False

    def start(self) -> None:
        """Starts the server, on the same port each time, and waits until it answers."""
        log_path = os.path.join(self.folder, "log")
        # A configuration file has its own users.
        user = [] if "--config" in self.flags else ["--user=oa", f"--pass={self.password}"]
        with open(log_path, "ab") as log:
            self.process = subprocess.Popen(
                [find_program(), "--addr=127.0.0.1", f"--port={self.port}", "--http_port=-1",
                 "--store_dir=.", "--ports_file_dir=.", *user, *self.flags],
                cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        deadline = time.monotonic() + START_SECONDS
        while not self._is_ready(self.process.pid):
            if self.process.poll() is not None or time.monotonic() > deadline:
                with open(log_path, encoding="utf-8", errors="replace") as text:
                    raise RuntimeError("nats-server did not start:\n" + text.read())
            time.sleep(0.02)

    def stop(self) -> None:
        """Stops the server as a crash would."""
        if self.process:
            self.process.send_signal(signal.SIGKILL)
            self.process.wait()
            self.process = None

    def restart(self) -> None:
        self.stop()
        self.start()

    def streams(self) -> list[dict[str, Any]]:
        """The server's own account of each stream, with its `consumer_detail`."""
        connection = HTTPConnection("127.0.0.1", self.monitor_port, timeout=START_SECONDS)
        try:
            connection.request("GET", "/jsz?consumers=true")
            report = json.load(connection.getresponse())
        finally:
            connection.close()
        return [stream for account in report.get("account_details", [])
                for stream in account.get("stream_detail", [])]
