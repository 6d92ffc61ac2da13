"""Sessions and erasing, as users of `oa` meet them."""
import json
import re
import signal
import sqlite3
import textwrap
from contextlib import closing

import servers
import stored
import support
from agents import AgentTest, pay
from batches import OUT, ROWS, BatchTest
from support import FILE

ECHO = """
    state:
      text: string
      messages: {type: list, default: [], reducer: append}
    entry: say
    nodes:
      say: {set: {messages: ["{{ text }}"]}}
"""
BLOBS = " UNION ALL ".join(f"SELECT {column} FROM oa_{table}" for table, column in (
    ("invocations", "summary"), ("records", "data"), ("documents", "data"), ("sessions", "summary"),
    ("session_records", "data")))


class SessionTest(support.CliTest):
    def say(self, text, *words, file=FILE):
        given = json.dumps({"text": text})
        return self.oa("run", file, "--session", "s", "--input", given, *words).json

    def heard(self, *words, **more):
        return self.say(*words, **more)["state"]["messages"]

    def texts(self):
        return stored.texts(self.folder / ".oa/store.db", BLOBS)


class Owners(SessionTest):
    def test_pipelines_and_tenants_are_apart_unless_the_file_says_otherwise(self):
        self.pipeline("name: first", ECHO)
        echo = (self.folder / FILE).read_text().removeprefix("name: first")
        self.write("second.yaml", echo)
        self.write("twin.yaml", "sessions: first" + echo)
        self.write("by_user.yaml", "isolate_by: [user]" + echo)
        self.say("a", "--meta", "tenant=acme")
        self.assertEqual(self.heard("b", "--meta", "tenant=globex"), ["b"])
        self.assertEqual(self.heard("c", "--meta", "tenant=acme", file="second.yaml"), ["c"])
        self.assertEqual(self.heard("d", "--meta", "tenant=acme", file="twin.yaml"), ["a", "d"])
        self.say("e", "--meta", "user=ada", "--meta", "tenant=acme", file="by_user.yaml")
        self.assertEqual(self.heard("f", "--meta", "user=bob", file="by_user.yaml"), ["f"])
        self.assertEqual(self.heard("g", "--meta", "user=ada", file="by_user.yaml"), ["e", "g"])

        self.assertEqual(len(self.oa("sessions", "--json").lines), 5)
        self.assertRegex(self.oa("sessions").out, r'\ns +second .*\{"tenant":"acme"\}\n')
        shown = self.oa("sessions", "s", "--where", "tenant=globex", "--json").json
        self.assertEqual((shown["name"], shown["state"]), ("first", {"messages": ["b"]}))
        self.assertIn('  messages:\n    "b"\n', self.oa("sessions", shown["key"]).out)
        self.refused('no session "t"', "sessions", "t")
        self.refused("several tenants", "erase", "--session", "s")
        self.assertIn("Erased 1 run, 1 session", self.oa("erase", "--session", shown["key"]).out)
        self.assertIn("4 sessions", self.oa("prune", "--older-than", 0, "--include-sessions").out)
        self.assertEqual(self.texts(), [])

    def test_overlapping_processes_take_turns(self):
        self.pipeline(ECHO)
        turns = [self.start("run", FILE, "--session", "s", "--input", json.dumps({"text": text}))
                 for text in "abcd"]
        lengths = sorted(len(self.finish(turn).json["state"]["messages"]) for turn in turns)
        self.assertEqual(lengths, [1, 2, 3, 4])


class Agents(AgentTest, SessionTest):
    def roles(self):
        messages = self.oa("sessions", "s", "--json").json["state"]["messages"]
        return [message["role"] for message in messages]

    def test_the_turn_after_a_failure_sees_the_refund(self):
        self.agent(pay(5), servers.failure(500), "It was paid.", "Paid.")
        self.run_file({}, "--session", "s", "--id", "first", status=1)
        self.run_file({"task": "Well?"}, "--session", "s")
        self.assertEqual([(message["role"], message["content"] and message["content"].strip())
                          for message in self.model.bodies[-1]["messages"][-2:]],
                         [("tool", "paid"), ("user", "Well?")])
        self.oa("resume", FILE, "first")
        self.assertEqual(self.roles(),
                         ["user", "assistant", "tool", "user", "assistant", "assistant"])
        self.assertEqual(len(self.logged()), 1)

    def test_a_refund_outlives_a_failure_that_is_caught(self):
        self.agent(pay(5), servers.failure(500),
                   node="on_failure: {set: {messages: [{role: assistant, content: Sorry}]}}")
        self.run_file({}, "--session", "s")
        self.assertEqual(self.roles(), ["user", "assistant", "tool", "assistant"])

    def nest(self, node):
        """Makes the agent's pipeline a graph that this node runs."""
        text = textwrap.dedent((self.folder / FILE).read_text())
        state, shared, nodes = re.split(r"(?m)^(?=models:|entry:)", text)
        graph = textwrap.indent(state + nodes, "    ")
        (self.folder / FILE).write_text(
            f"{state}  answers: {{type: list, default: [], reducer: append}}\n{shared}"
            f"graphs:\n  inner:\n{graph}\nentry: outer\nnodes:\n  outer: {node}\n")

    def test_a_refund_outlives_its_branch(self):
        branch = "{graph: inner, inputs: {task: task}, outputs: {messages: messages}}"
        for policy, status in ("fail_fast", 1), ("collect", 0):
            with self.subTest(policy):
                self.setUp()
                self.agent(pay(5), servers.failure(500))
                self.nest(f"{{branches: {{only: {branch}, error_policy: {policy}}}}}")
                self.run_file({}, "--session", "s", status=status)
                self.assertEqual(self.roles(), ["user", "assistant", "tool"])

    def test_each_instances_refund_is_in_the_session_once(self):
        self.agent(pay(5), "Paid.", pay(6), servers.failure(500), pay(7), "Paid too.")
        self.nest("{fan_out: {graph: inner, count: 2, concurrency: 1, collect_field: answer,"
                  " target_field: answers, extra_outputs: {messages: messages}}}")
        self.run_file({}, "--session", "s", "--id", "r", status=1)
        self.assertEqual(self.roles().count("tool"), 2)
        self.oa("resume", FILE, "r")
        messages = self.oa("sessions", "s", "--json").json["state"]["messages"]
        amounts = [call["arguments"]["amount"]
                   for message in messages for call in message.get("tool_calls", [])]
        self.assertEqual((amounts, self.paid()), ([5, 6, 7], [5, 6, 7]))
        self.assertEqual(self.roles().count("tool"), 3)

    def test_a_refund_outlives_a_kill(self):
        self.agent(pay(5), pay(99), "Paid.")
        self.run_file({}, "--session", "s", "--id", "first", status=-signal.SIGKILL)
        self.assertEqual(self.roles(), ["user", "assistant", "tool"])
        self.oa("resume", FILE, "first")
        self.assertEqual(self.roles(), ["user"] + ["assistant", "tool"] * 2 + ["assistant"])

    def test_a_refund_outlives_a_pause_for_the_next(self):
        self.agent(pay(5), pay(6), "Paid.", tool="approval: true")
        waiting = self.run_file({}, "--session", "s", "--id", "first", status=3).json
        for status, rounds, end in (3, 1, []), (0, 2, ["assistant"]):
            answer = {"signal_id": waiting["signal"]["signal_id"], "decision": "approve"}
            waiting = self.oa("resume", FILE, "first", "--signal", json.dumps(answer),
                              status=status).json
            self.assertEqual(self.roles(), ["user"] + ["assistant", "tool"] * rounds + end)

    def test_a_long_history_is_not_stored_again_by_each_turn(self):
        self.agent(lambda body: "Done.")
        history = [{"role": role, "content": f"message {number}."}
                   for number in range(20) for role in ("user", "assistant")]
        self.run_file({"messages": history}, "--session", "s")
        copies = "".join(self.texts()).count("message 7.")
        results = [self.run_file({}, "--session", "s").json for _ in range(3)]
        self.assertEqual("".join(self.texts()).count("message 7."), copies)
        self.assertEqual([run["state"] for run in self.oa("runs", "--json").lines[1:]],
                         [result["state"] for result in results])

    def test_nor_by_a_turn_that_is_resumed(self):
        self.agent("Hello.", pay(5), servers.failure(500), "Paid.", tool="approval: true")
        history = [{"role": role, "content": f"message {number}."}
                   for number in range(20) for role in ("user", "assistant")]
        self.run_file({"messages": history}, "--session", "s")
        copies = "".join(self.texts()).count("message 7.")
        waiting = self.run_file({}, "--session", "s", "--id", "r", status=3).json["signal"]
        answer = json.dumps({"signal_id": waiting["signal_id"], "decision": "approve"})
        self.oa("resume", FILE, "r", "--signal", answer, status=1)
        done = self.oa("resume", FILE, "r").json
        self.assertEqual("".join(self.texts()).count("message 7."), copies)
        self.assertEqual(self.oa("runs", "--json").lines[1]["state"], done["state"])


class Erasing(SessionTest, BatchTest):
    def files(self):
        return b"".join(path.read_bytes() for path in (self.folder / ".oa").iterdir())

    def test_no_byte_is_left_even_while_the_store_is_open_elsewhere(self):
        self.pipeline(ECHO)
        self.say("stays", "--meta", "tenant=globex")
        database = self.enterContext(closing(sqlite3.connect(self.folder / ".oa/store.db")))
        kept = {blob for blob, in database.execute(BLOBS)}
        for turn in range(4):
            self.say(" ".join(f"secret{turn * 7919 + i * i}" for i in range(4 ** (turn + 2))),
                     "--meta", "tenant=acme", "--id", f"ada-{turn}")
        hers = {blob for blob, in database.execute(BLOBS)} - kept
        pieces = {blob[-24:] for blob in hers if not any(blob[-24:] in other for other in kept)}
        before = self.files()
        self.assertGreater(sum(piece in before for piece in pieces), 10)

        receipt = self.oa("erase", "--where", "tenant=acme", "--json").json
        self.assertEqual((receipt["runs"], receipt["spans"], receipt["traces"]),
                         ([f"ada-{turn}" for turn in range(4)], 8, []))
        after = self.files()
        self.assertEqual([piece for piece in (*pieces, b"ada-") if piece in after], [])
        self.assertNotRegex("".join(self.texts()), "secret|acme")
        self.assertEqual(self.heard("too", "--meta", "tenant=globex"), ["stays", "too"])

    def test_the_receipt_has_the_trace_ids_that_each_backend_got(self):
        self.pipeline(ECHO)
        self.say("unsent")
        otel, langfuse = (self.enterContext(servers.Collector()) for _ in range(2))
        self.env.update(otel.as_otel(), **langfuse.as_langfuse())
        self.say("sent", "--id", "sent")
        receipt = self.oa("erase", "--session", "s", "--json").json
        self.assertEqual(len(receipt["runs"]), 2)
        self.assertEqual(receipt["traces"], [
            {"run_id": "sent", "backend": name, "trace_id": collector.spans[0]["trace_id"]}
            for name, collector in (("otel", otel), ("langfuse", langfuse))])

    def test_a_repeated_batch_drops_an_erased_row_and_does_not_run_it(self):
        self.serve()
        self.write(ROWS, "text,user\nhers,ada\nhis,bob\n")
        self.batch("--meta-column", "user")
        self.asked()
        receipt = self.oa("erase", "--where", "user=ada", "--json").json
        self.assertEqual(receipt["batches"], [{"output": str(self.folder / OUT), "rows": 1}])
        self.assertIn("was erased", self.batch("--meta-column", "user", "--retry-failed",
                                               status=1).err)
        self.assertEqual((self.statuses(), self.asked()), (["failed", "completed"], []))
        self.assertNotRegex("".join(self.texts()), r"(?i)hers|\bada\b")
        self.assertNotIn("HERS", (self.folder / OUT).read_text())
        self.write(ROWS, "text,user\nhis,bob\n")
        self.batch("--meta-column", "user", "--allow-changes")
        self.assertEqual((self.replies(), self.asked()), (["HIS"], []))

    def test_it_must_be_told_what_and_where(self):
        self.refused("say what to erase", "erase")
        self.refused("no store here", "erase", "--run", "r")
