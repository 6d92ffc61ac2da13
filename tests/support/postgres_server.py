"""A PostgreSQL server of a test's own, on loopback, in a temporary folder.

    with PostgresServer() as server:
        url = server.new_database()
        server.restart()

initdb is slow, so it runs once for each build folder (OA_BUILD), and servers start from a copy.

Run as a program, it serves C tests (postgres_server.h): it reads a method's name from each line of
standard input, prints the result, and removes the server when the input ends.
"""
import fcntl
import glob
import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

START_SECONDS = 120
BUILD = Path(os.environ.get("OA_BUILD", Path(__file__).parents[2] / "build")).resolve()


def find_programs() -> str:
    """Debian keeps the server's programs off the PATH, in a folder for each version."""
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default="")
    if not found:
        raise FileNotFoundError("the tests need PostgreSQL's initdb: install postgresql")
    return os.path.dirname(os.path.realpath(found))


class PostgresServer:
    def __init__(self) -> None:
        self.programs = find_programs()
        self.process: subprocess.Popen[bytes] | None = None
        self.databases = 0
        # Bound but never listening, so no other test gets the port while the server is down.
        self.reservation = socket.socket()
        self.reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reservation.bind(("127.0.0.1", 0))
        self.port = self.reservation.getsockname()[1]

    def __enter__(self) -> "PostgresServer":
        self.folder = tempfile.mkdtemp(prefix="oa-postgres-")
        self.owner: dict[str, Any] = {"cwd": self.folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            user = pwd.getpwnam("nobody")
            os.chown(self.folder, user.pw_uid, user.pw_gid)
            self.owner.update(user=user.pw_uid, group=user.pw_gid, extra_groups=[])
        try:
            self._create()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self.reservation.close()
        shutil.rmtree(self.folder)

    def _run_initdb(self) -> None:
        password_file = Path(self.folder, "password")
        password_file.write_text("pw" + secrets.token_hex(8))
        password_file.chmod(0o644)
        subprocess.run([f"{self.programs}/initdb", "--pgdata=data", "--username=oa", "--no-sync",
                        "--pwfile=password", "--auth=md5", "--encoding=UTF8", "--locale=C",
                        "--wal-segsize=1"], check=True, stdout=subprocess.DEVNULL, **self.owner)

    def _create(self) -> None:
        built_at = int(os.stat(f"{self.programs}/postgres").st_mtime)  # an upgrade changes it
        template = BUILD / f"postgres-{built_at}.tar"
        with open(template.with_suffix(".lock"), "wb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not template.exists():
                self._run_initdb()
                subprocess.run(["tar", "-cf", template.with_suffix(".part"), "data", "password"],
                               cwd=self.folder, check=True)
                template.with_suffix(".part").rename(template)
        with template.open("rb") as archive:
            subprocess.run(["tar", "-xf", "-", "--skip-old-files"], stdin=archive, check=True,
                           **self.owner)
        self.password = Path(self.folder, "password").read_text()

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://oa:{self.password}@127.0.0.1:{self.port}/{database}"

    def query(self, url: str, statement: str) -> str:
        """Gives a line for each row, with "|" between its columns."""
        return subprocess.check_output([f"{self.programs}/psql", "-XqAtc", statement, url],
                                       text=True)

    def _is_ready(self) -> bool:
        return subprocess.call([f"{self.programs}/pg_isready", "-qd", self.url()]) == 0

    def start(self) -> None:
        """Starts the server, on the same port each time, and waits until it answers."""
        log_path = os.path.join(self.folder, "log")
        with open(log_path, "ab") as log:
            self.process = subprocess.Popen(
                [f"{self.programs}/postgres", "-D", "data", "-h", "127.0.0.1", "-k", "",
                 "-p", str(self.port), "-c", "fsync=off", "-c", "shared_buffers=16MB"],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self.owner)
        deadline = time.monotonic() + START_SECONDS
        while not self._is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                with open(log_path, encoding="utf-8", errors="replace") as text:
                    raise RuntimeError("PostgreSQL did not start:\n" + text.read())
            time.sleep(0.05)

    def stop(self) -> None:
        """Stops the server as a crash would: clients are cut off, and it recovers on starting."""
        if self.process:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()
            self.process = None

    def restart(self) -> None:
        self.stop()
        self.start()

    def new_database(self) -> str:
        """Makes an empty database and returns its URL."""
        self.databases += 1
        name = f"test{self.databases}"
        self.query(self.url(), f"CREATE DATABASE {name}")
        return self.url(name)


def main() -> None:
    with PostgresServer() as server:
        for line in sys.stdin:
            print(getattr(server, line.strip())() or "done", flush=True)


if __name__ == "__main__":
    main()
