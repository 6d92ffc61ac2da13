"""Writes and opens the projects of stores/, which show that every release finishes what an earlier
one stored.

Each folder there is a project that a release left half done: pipelines, a batch's rows and output,
and the store as SQL, from SQLite and (in postgres/) from PostgreSQL. A released one is never
edited. To add one, copy the newest under the new version's name, and have that version write its
stores:

    python3 test_stored.py stores/VERSION
    python3 test_stored_more.py stores/VERSION/more
"""
import json
import shutil
import sqlite3
import subprocess
import unittest
import zlib
from contextlib import closing
from pathlib import Path

import servers
import stored
import vendors
from batches import OUT, BatchTest, shout
from cluster_support import is_built_with, shared_postgres
from tests.support.postgres_server import find_programs

STORES = sorted((Path(__file__).parent / "stores").iterdir())


class Project(BatchTest):
    """A subclass has leave_half_done(project), which begins with begin(project)."""
    kept = (OUT,)  # the files that belong with a store

    def copy(self, project, *left_out):
        self.setUp()
        shutil.copytree(project, self.folder, dirs_exist_ok=True,
                        ignore=shutil.ignore_patterns(*left_out))
        self.serve()

    def serve(self):
        """A server's address is part of what is stored. So the pipelines name hosts that do not
        exist, and a proxy on loopback answers for them."""
        self.server = self.enterContext(servers.ModelServer(shout))
        self.hosts = {"chat.test": self.server}

        def answer(request):
            server = self.hosts[request.headers["Host"]]
            server.requests.append(request)
            return server.answer(request)

        proxy = self.enterContext(servers.Server(answer))
        proxy.RequestHandlerClass = vendors.WithMethod
        self.env |= {"URL": "http://chat.test", "http_proxy": proxy.url}

    def begin(self, project):
        self.copy(project, *self.kept)

    def store(self):
        (self.folder / ".oa").mkdir(mode=0o700, exist_ok=True)
        return closing(sqlite3.connect(self.folder / ".oa/store.db"))

    def dump(self):
        return subprocess.check_output(["sqlite3", self.folder / ".oa/store.db", ".dump"],
                                       encoding="utf-8")

    def load(self, project):
        self.copy(project)
        with self.store() as store:
            store.executescript((project / "store.sql").read_text("utf-8"))

    def save(self, project, destination):
        self.leave_half_done(project)
        destination.mkdir(exist_ok=True)
        (destination / "store.sql").write_text(self.dump(), "utf-8")
        for name in self.kept:
            shutil.copy(self.folder / name, destination)
        self.doCleanups()


class OnPostgres:
    def setUp(self):
        super().setUp()
        if not is_built_with("POSTGRES"):
            self.skipTest("this build has no PostgreSQL")

    def begin(self, project):
        super().begin(project)
        self.url = self.env["OA_STORE"] = shared_postgres().new_database()

    def query(self, statement):
        return shared_postgres().query(self.url, statement)

    def dump(self):
        lines = subprocess.check_output(
            [f"{find_programs()}/pg_dump", "--inserts", "--no-owner", self.url], encoding="utf-8")
        return "".join(line for line in lines.splitlines(True) if line[0] not in "-\\\n")

    def load(self, project):
        self.begin(project)
        for name in self.kept:
            shutil.copy(project / "postgres" / name, self.folder)
        self.query((project / "postgres/store.sql").read_text("utf-8"))
        self.move_the_batch()

    def move_the_batch(self):
        """On PostgreSQL a batch is found by its output's path, which is this test's own."""
        is_compressed = self.query("SELECT version FROM oa_format") != "1\n"
        batches = "FROM oa_documents WHERE collection = 'oa.batches' ORDER BY key"
        bodies = stored.postgres_texts(self.query, f"SELECT data {batches}") if is_compressed \
            else self.query(f"SELECT body {batches}").splitlines()
        for key, batch in zip(self.query(f"SELECT key {batches}").split(), map(json.loads, bodies)):
            if batch["output"]:
                body = json.dumps({**batch, "output": str(self.folder / OUT)})
                cell = f"data = '\\x{stored.compress(body).hex()}'" if is_compressed \
                    else f"body = '{body}'"
                self.query(f"UPDATE oa_documents SET {cell}, checksum = "
                           f"{zlib.crc32((key + body).encode())} WHERE key = '{key}'")


def write_stores(project, on_sqlite, on_postgres):
    on_sqlite.save(project, project)
    on_postgres.save(project, project / "postgres")
    unittest.case.doModuleCleanups()
