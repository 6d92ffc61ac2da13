"""`oa show`: every step with its change and its calls, printed safely."""
import json
import shlex
import signal
import sqlite3
from contextlib import closing

import servers
import support
from agents import AgentTest, pay
from histories import NESTED, HistoryTest, path_of
from support import FILE

HOSTILE = "a\x1b[2Jb\x9bc\u202ed\x00e\x7ff\rg\nstep 9  forged"


class Steps(HistoryTest):
    def test_each_step_has_its_place_and_its_change(self):
        self.serve(NESTED)
        self.state({"text": "t", "words": ["a", "b"], "notes": ["old"]}, "--id", "r")
        start, *steps = self.history()["steps"]
        self.assertEqual((start["kind"], start["writes"]["text"]), ("start", "t"))
        checked = "<check <write <begin t>>>"
        changes = [(path_of(step), step.get("writes", step.get("additions"))) for step in steps]
        self.assertEqual(changes, [
            ("begin", {"first": "<begin t>"}),
            ("review/write", {"draft": "<write <begin t>>"}),
            ("review/check", {"checked": checked}),
            ("review", {"checked": checked}),
            ("each[0]/double", {"twice": "aa"}),
            ("each[0]/note", {"note": "<note aa>"}),
            ("each[1]/double", {"twice": "bb"}),
            ("each[1]/note", {"note": "<note bb>"}),
            ("each", {"notes": ["<note aa>", "<note bb>"]}),
            ("both[one]/aside", {"side": "L"}),
            ("both", {"left": "L"}),
            ("finish", {"last": f"<finish {checked}>"}),
        ])
        self.assertEqual(sorted(step["step"] for step in steps if "step" in step), list(range(11)))
        shown = self.oa("show").out
        for line in "each[1]/note  ", "end of review  ", '  notes += ["<note aa>", "<note bb>"]\n':
            self.assertIn(line, shown)
        self.refused("no step 11; its last is 10", "show", "r", "--step", 11)
        self.refused("takes a step's number", "show", "r", "--step", "begin")
        self.refused('there is no run "q"', "show", "q")

    def test_a_failure_names_the_command_and_stays_on_record_after_a_resume(self):
        failing = {"note bb"}
        self.serve(NESTED, answer=lambda text: servers.failure(400) if text in failing else text)
        self.edit("target_field: notes", "target_field: notes, concurrency: 1")
        result = self.run_file({"text": "t"}, "--id", "r", "--store", "my.db", status=1)
        command = next(line for line in result.err.splitlines() if line.startswith("  oa show"))
        self.assertIn("each[1]/note  failed", self.oa(*shlex.split(command)[1:]).out)
        failing.clear()
        self.env["OA_STORE"] = "my.db"
        self.oa("resume", FILE, "r")
        steps = self.history()["steps"][7:13]
        told = [(path_of(each), each["status"]) if "node" in each else "resume" for each in steps]
        self.assertEqual(told, [
            ("each[1]/double", "completed"), ("each[1]/note", "failed"), ("each", "failed"),
            "resume", ("each[1]/note", "completed"), ("each[2]/double", "completed")])
        self.assertEqual(steps[1]["error"]["category"], "provider_invalid_request")

    def test_a_wait_and_its_signal_are_shown(self):
        self.pipeline("""
            state: {ok: {type: bool, default: false}}
            entry: wait
            nodes: {wait: {suspend: {signal_id: verdict, accept: [ok], metadata: {why: money}}}}""")
        self.run_file({}, "--id", "r", status=3)
        self.assertIn("suspended, waits for verdict", self.oa("show").out)
        self.oa("resume", FILE, "r", "--signal", '{"ok": true}')
        _, wait, answer = self.history()["steps"]
        self.assertEqual((wait["status"], wait["signal"]),
                         ("suspended", {"signal_id": "verdict", "metadata": {"why": "money"}}))
        self.assertEqual((answer["signal"], answer["writes"]),
                         ({"signal_id": "verdict", "answer": {"ok": True}}, {"ok": True}))

    def test_long_texts_are_folded_unless_a_step_is_asked_for(self):
        long = " ".join(f"word{i}" for i in range(2000))
        self.serve(NESTED, answer=lambda text: long if text == "begin t" else "short")
        self.state({"text": "t"}, "--id", "r")
        shown = self.oa("show", "r").out
        self.assertNotIn("word1999", shown)
        self.assertIn("more characters", shown)
        self.assertLessEqual(max(map(len, shown.splitlines())), 100)
        self.assertIn(f"first = {long}\n", self.oa("show", "r", "--step", 0).out)
        self.assertEqual(len(self.oa("show", "r", "--step", 0, "--json").json["steps"]), 1)

    def test_no_control_character_reaches_the_terminal(self):
        self.serve(NESTED, answer=lambda text:
                   servers.failure(400, HOSTILE) if "finish" in text else HOSTILE)
        meta = json.dumps({"who": HOSTILE.replace("\0", "")})
        ran = self.run_file({"text": HOSTILE}, "--id", "r", "--meta-json", meta, status=1)
        shown = [self.oa("show", "r", *words).out for words in ((), ("--step", 0), ("--json",))]
        for text in ran.out, *shown:
            self.assertNotRegex(text, "[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]|\nstep 9  forged")
        self.assertIn(r"a\x1b[2Jb\xc2\x9bc\xe2\x80\xaed\x00e\x7ff\x0dg", shown[1])
        self.assertEqual(json.loads(shown[2])["state"]["first"], HOSTILE)


class Calls(HistoryTest):
    def test_each_call_stands_with_its_step(self):
        self.serve(NESTED)
        self.state({"text": "t"}, "--id", "r")
        sent = {path: [call["request"]["messages"][0]["content"] for call in step["calls"]]
                for path, step in self.steps().items() if "calls" in step}
        self.assertEqual(sent, {
            "begin": ["begin t"], "review/write": ["write <begin t>"],
            "review/check": ["check <write <begin t>>"], "each[0]/note": ["note aa"],
            "each[1]/note": ["note bb"], "each[2]/note": ["note cc"],
            "finish": ["finish <check <write <begin t>>>"]})
        self.assertRegex(self.oa("show", "r", "--step", 0).out,
                         r"\n  llm x  .*s  10 in, 5 out  cost 0.015000\n"
                         r"    user       begin t\n    reply      <begin t>\n"
                         r"  first = <begin t>\n$")

    def test_each_attempt_shows_its_error_text(self):
        replies = [servers.failure(503, "busy"), servers.failure(400, "too long")]
        self.serve(NESTED, answer=lambda text: replies.pop(0))
        self.edit("max_attempts: 1", "max_attempts: 2")
        self.error({"text": "t"})
        self.assertRegex(self.oa("show").out,
                         r"(?s)2 attempts.*attempt 1.*503\n +busy\n"
                         r".*attempt 2.*400.*\n +too long\n")

    def test_without_a_record_there_is_no_call_and_no_inner_state(self):
        self.serve("record: false", NESTED)
        self.state({"text": "t"}, "--id", "r")
        self.assertTrue(self.steps()["each[0]/double"]["unrecorded"])
        self.assertNotRegex(self.oa("show", "--json").out, '"calls"|"twice"')


class Agents(AgentTest):
    def test_the_history_is_not_repeated_at_each_turn(self):
        self.agent(pay(1), pay(13), pay(3), "All done")
        self.state()
        shown = self.oa("show").out
        for text in "Be careful.", "user       Pay them", "asks for   pay {\"amount\": 1}":
            self.assertEqual(shown.count(text), 1)
        self.assertIn("the bank says no", shown)
        self.assertIn("(8 messages from above)\n    reply      All done", shown)
        self.assertEqual(self.oa("show", "--step", 6).out.count("asks for"), 3)

    def test_json_leaves_out_a_long_history_unless_one_step_is_asked_for(self):
        self.agent(*[pay(1)] * 26, "All done", keys="tools: [pay], max_turns: 30")
        self.state()
        asked = [call for step in self.oa("show", "--json").json["steps"]
                 for call in step.get("calls", []) if call["kind"] == "llm"]
        self.assertEqual(len(asked[24]["request"]["messages"]), 50)
        self.assertNotIn("messages", asked[26]["request"])
        self.assertEqual((asked[26]["repeated"], asked[26]["request"]["later_messages"]), (54, []))
        step, = self.oa("show", "--json", "--step", asked[26]["step"]).json["steps"]
        self.assertEqual(len(step["calls"][0]["request"]["messages"]), 54)

    def test_a_killed_run_says_so_and_its_calls_keep_to_their_invocation(self):
        self.agent(pay(99), "Done")
        self.run_file({}, "--id", "r", status=-signal.SIGKILL)
        self.assertIn("running, but interrupted", self.oa("show").out)
        self.oa("resume", FILE, "r")
        steps = self.oa("show", "--json").json["steps"]
        self.assertEqual([(step["kind"], len(step.get("calls", ()))) for step in steps], [
            ("start", 0), ("step", 1), ("resume", 0), ("step", 1), ("step", 1), ("subgraph", 0)])


class Released(HistoryTest):
    def test_every_run_of_1_0_0_shows_what_it_has(self):
        project = support.ROOT / "tests/cli/stores/1.0.0"
        (self.folder / ".oa").mkdir(mode=0o700)
        with closing(sqlite3.connect(self.folder / ".oa/store.db")) as store:
            store.executescript((project / "store.sql").read_text())
        runs = self.oa("runs", "--json").lines
        self.assertGreater(len(runs), 4)
        changes = 0
        for run in runs:
            history = self.history(run["run_id"])
            steps = [step for step in history["steps"] if "node" in step]
            self.assertEqual([step["step"] for step in steps], list(range(len(steps))))
            self.assertIn(run["status"], self.oa("show", run["run_id"]).out)
            changes += sum("writes" in step for step in steps)
        self.assertGreater(changes, 0)
