"""The `remember` node: whose memories a run finds, and how they are removed."""
import sqlite3
from contextlib import closing

import indexes
from indexes import REMEMBERING
from support import FILE

ACME = "--meta", "tenant=acme"


class MemoryTest(indexes.IndexTest):
    def setUp(self):
        super().setUp()
        self.pipeline(REMEMBERING)

    def tell(self, fact, *words):
        """Gives what the run recalled before it remembered."""
        found = self.state({"question": "pet", "fact": fact}, *words)["found"]
        return sorted(each["text"] for each in found)

    def erase(self, *words):
        return self.oa("erase", *words, "--json").json["memories"]


class OnEitherStore(MemoryTest):
    def test_tenants_share_files_and_no_memories(self):
        self.assertEqual(self.tell("Pet cat.", *ACME), [])
        self.files(a="Pet food.")
        self.index("docs")
        self.assertEqual(self.tell("Pet dog.", "--meta", "tenant=globex"), ["Pet food."])
        self.assertEqual(self.tell("Pet cat.", *ACME), ["Pet cat.", "Pet food."])
        self.assertEqual(self.tell(" "), ["Pet food."])
        self.assertEqual([each["source"] for each in self.search("cat", *ACME)],
                         ["memory", "docs/a.txt"])

    def test_memories_move_to_a_new_model_and_can_still_be_erased(self):
        self.tell("Pet cat.", *ACME, "--meta", "user=ada")
        self.tell("Pet dog.", *ACME, "--meta", "user=bob")
        self.pipeline(REMEMBERING.replace("small", "large"))
        self.refused("run `oa index", "search", FILE, "docs", "pet", *ACME)
        self.index()
        self.assertEqual(self.embedded, ["Pet cat.", "Pet dog."])
        self.assertEqual(self.erase("--where", "user=ada"), 1)
        self.assertEqual(self.texts("pet", *ACME), ["Pet dog."])
        self.assertEqual(self.erase("--where", "tenant=acme"), 1)
        self.assertEqual(self.tell("Pet emu.", "--meta", "tenant=globex"), [])
        self.assertEqual(self.tell("Pet yak.", *ACME), [])


class OnPostgres(indexes.OnPostgres, OnEitherStore):
    pass


class OnSqlite(MemoryTest):
    def query(self, statement):
        with closing(sqlite3.connect(self.folder / ".oa/store.db")) as store:
            return [cell for cell, in store.execute(statement)]

    def test_erasing_leaves_no_byte(self):
        self.tell("Pet cat.", *ACME)
        blobs = "SELECT data FROM oa_passages UNION SELECT data FROM oa_vectors " \
                "UNION SELECT codes FROM oa_sources"
        others = self.query(blobs)
        self.tell("Zyxwvuq is a pet.", *ACME, "--meta", "user=qwertzy")
        marks = [b"yxwvuq", b"qwertzy", *(set(self.query(blobs)) - set(others))]
        self.tell("Pet dog.", *ACME, "--override", "nodes.find.search.index=plain",
                  "--override", "nodes.note.remember.index=plain")

        def left():
            held = b"".join(path.read_bytes() for path in (self.folder / ".oa").iterdir())
            return [mark in held for mark in marks]

        self.assertEqual(left(), [True] * 5)
        self.assertIn("Erased 1 memory.", self.oa("erase", "--where", "user=qwertzy").out)
        self.assertEqual(left(), [False] * 5)
        self.assertEqual(self.texts("pet", *ACME), ["Pet cat."])

    def test_a_memory_outlives_pruning_and_goes_with_its_run_or_session(self):
        self.tell("Pet cat.", "--id", "first")
        self.tell("Pet dog.", "--session", "s", *ACME)
        self.tell("Pet emu.", "--session", "s")
        self.tell("Pet yak.")
        self.oa("prune", "--older-than", 0, "--include-sessions")
        self.assertEqual(self.erase("--run", "first"), 1)
        self.refused("several tenants", "erase", "--session", "s")
        self.assertEqual(self.erase("--session", "s", *("--where", "tenant=acme")), 1)
        self.assertEqual(sorted(self.texts("pet")), ["Pet emu.", "Pet yak."])
        for age, removed in ("1h", "0 memories"), ("0", "2 memories"):
            self.assertIn(removed, self.oa("prune", "--older-than", age, "--include-memories").out)
        self.assertEqual(self.query("SELECT count(*) FROM oa_vectors"), [0])

    def test_a_step_that_repeats_remembers_once(self):
        self.write("crash.sh", "#!/bin/sh\nif mkdir crashed; then kill -9 $PPID; fi\n")
        self.pipeline("""
            state: {out: {type: list, default: []}}
            models: {m: {base_url: "${URL}", model: small}}
            indexes: {docs: {model: m}}
            tools: {crash: {command: [./crash.sh]}}
            graphs:
              side:
                entry: note
                nodes:
                  note: {remember: {index: docs, text: Pet cat.}, next: crash}
                  crash: {tool: {name: crash}}
            entry: both
            nodes: {both: {branches: {only: {graph: side}}}}
        """)
        self.oa("run", FILE, "--id", "r", status=-9)
        self.oa("resume", FILE, "r")
        self.assertEqual(self.embedded, ["Pet cat."])
        self.assertEqual(self.query("SELECT count(*) FROM oa_passages"), [1])

    def test_evaluations_dry_runs_and_replays_write_no_memory(self):
        self.tell("Pet cat.", "--record", "calls.jsonl")
        self.tell("Pet dog.", "--replay", "calls.jsonl")
        self.assertEqual(self.run_file({"fact": "Pet emu."}, "--dry-run").json["body"]["input"],
                         ["Pet emu."])
        self.run_file({"fact": "Pet emu."}, "--dry-run",
                      "--override", "nodes.note.remember.index=plain",
                      "--override", "nodes.find.search.index=plain")
        self.pipeline(REMEMBERING, "checks: {recalls: found | length == 1}")
        self.write("cases.csv", "question,fact\npet,Pet yak.\n")
        self.oa("eval", FILE, "cases.csv", "--min", "recalls=1")
        self.assertEqual(self.query("SELECT count(*) FROM oa_passages"), [1])
