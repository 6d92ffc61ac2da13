"""`oa fork`: where a fork begins, what it takes from its original, and what it must not."""
import json

import servers
from agents import AgentTest, pay
from histories import NESTED, HistoryTest
from support import FILE

NOTES = ["note aa", "note bb", "note cc"]
LOOP = """
    state:
      n: {type: int, default: 0, session: true}
      log: {type: list, default: [], reducer: append, session: true}
    entry: count
    nodes:
      count:
        set: {n: "{{ n + 1 }}", log: ["{{ n }}"]}
        next: [{if: n < 3, to: count}, {to: END}]
"""
REVIEW = """
    state:
      amount: int
      approved: {type: bool, default: false}
      paid: {type: int, default: 0}
    graphs:
      asking:
        state: {asked: {type: bool, default: false}, approved: {type: bool, default: false}}
        entry: ask
        nodes:
          ask: {set: {asked: true}, next: wait}
          wait: {suspend: {signal_id: verdict, accept: [approved]}}
    entry: review
    nodes:
      review: {subgraph: {graph: asking}, next: [{if: approved, to: pay}, {to: END}]}
      pay: {set: {paid: "{{ amount }}"}}
"""


class Nested(HistoryTest):
    def setUp(self):
        super().setUp()
        self.serve(NESTED)
        self.first = self.run_file({"text": "t"}, "--id", "r", "--meta", "tenant=acme").json
        self.asked()

    def test_only_the_edited_prompt_is_paid_for_and_the_runs_are_linked(self):
        before = self.history()
        self.edit("finish {{", "close {{")
        fork = self.fork("finish", "--id", "f").json
        self.assertEqual(self.asked(), ["close <check <write <begin t>>>"])
        self.assertEqual({**fork["state"], "last": ""}, {**self.first["state"], "last": ""})
        self.assertEqual((fork["run_id"], fork["metadata"]), ("f", {"tenant": "acme"}))
        self.assertEqual((fork["forked_from"], self.oa("runs", "--json").lines[1]), ("r", fork))
        self.assertEqual(fork["usage"]["input_tokens"], 10)
        self.assertNotEqual(fork["correlation_id"], self.first["correlation_id"])
        link = {"run_id": "f", "node": "finish", "status": "completed"}
        self.assertEqual(self.history(), {**before, "forks": [link]})
        self.assertEqual(self.history("f")["forked_from"], {"run_id": "r", "node": "finish"})
        self.assertEqual(list(self.steps("f")), ["finish"])
        self.assertIn("forks     f, from finish: completed\n", self.oa("show", "r").out)
        self.assertIn("fork of   r, from finish\n", self.oa("show", "f").out)
        self.assertIn("already in the store", self.fork("finish", "--id", "r", status=2).err)

    def test_a_fork_from_any_node_repeats_just_what_follows(self):
        write, check = "write <begin t>", "check <write <begin t>>"
        finish = "finish <check <write <begin t>>>"
        for node, calls in {
            "begin": ["begin t", write, check, *NOTES, finish],
            "review": [write, check, *NOTES, finish],
            "write": [write, check, *NOTES, finish],
            "review/check": [check, *NOTES, finish],
            "each": [*NOTES, finish],
            "both": [finish],
        }.items():
            with self.subTest(node):
                result = self.fork(node)
                self.assertEqual(result.json["state"], self.first["state"])
                self.assertCountEqual(self.asked(), calls)
                self.assertEqual(result.err, "")

    def test_a_fan_out_or_a_branch_runs_again_as_a_whole(self):
        for node, whole, calls in (("note", "each", 4), ("each/note", "each", 4),
                                   ("aside", "both", 1)):
            result = self.fork(node)
            self.assertIn(f'"{node}" is inside "{whole}", which runs again as a whole', result.err)
            self.assertEqual(result.json["state"], self.first["state"])
            self.assertEqual(len(self.asked()), calls)

    def test_set_reaches_every_open_graph_and_passes_no_reducer(self):
        given = {"draft": "D", "first": "F", "notes": ["mine"], "words": ["x"]}
        state = self.fork("check", "--set", json.dumps(given)).json["state"]
        self.assertEqual((state["first"], state["checked"], state["notes"]),
                         ("F", "<check D>", ["mine", "<note xx>"]))

    def test_a_dry_run_a_cache_and_a_replay_work_as_for_a_run(self):
        dry = self.fork("check", "--dry-run", "--set", '{"draft": "D"}').json
        self.assertEqual((dry["node"], dry["body"]["messages"][0]["content"]), ("check", "check D"))
        self.assertEqual((self.asked(), self.history()["forks"]), ([], []))
        self.fork("each", "--cache", "--id", "cached")
        self.assertIn("  cache hit\n", self.oa("show", "cached").out)
        self.fork("each", "--record", "calls.jsonl")
        self.assertEqual(len(self.asked()), 4)
        replayed = self.fork("each", "--replay", "calls.jsonl").json
        self.assertEqual((self.asked(), replayed["state"]), ([], self.first["state"]))

    def test_mistakes_are_named_and_start_nothing(self):
        for words, message in {
            ("chek",): 'unknown node "chek"; did you mean "check"?',
            ("review/chek",): 'did you mean "check"?',
            ("finish", "--set", '{"txet": "x"}'): 'unknown field "txet"; did you mean "text"?',
            ("finish", "--set", '{"text": 1}'): 'field "text": expected string',
        }.items():
            self.assertIn(message, self.fork(*words, status=2).err)
        self.assertIn('there is no run "q"', self.fork("finish", run="q", status=2).err)
        self.edit("aside", "check")
        self.assertIn("choose one of review/check, both", self.fork("check", status=2).err)
        self.assertEqual(len(self.oa("runs", "--json").lines), 1)

    def test_fields_may_have_come_and_gone(self):
        self.edit("  text: string", "  tone: string\n  size: {type: int, default: 7}")
        self.edit("{{ text }}", "{{ tone }}")
        self.assertIn('field "tone"', self.fork("finish", status=2).err)
        state = self.fork("finish", "--set", '{"tone": "dry"}').json["state"]
        self.assertEqual((state["tone"], state["size"], "text" in state), ("dry", 7, False))

    def test_a_new_node_begins_where_the_one_before_it_ended(self):
        original = (self.folder / FILE).read_text()
        added = "{llm: {model: m, user: 'new {{ FIELD }}', into: FIELD}"
        for old, new, call in (
            ("into: last}}", "into: last}, next: new}\n  new: ADDED}", "last"),
            ("    next: each\n", "    next: new\n  new: ADDED, next: each}\n", "checked"),
            ("into: checked}}", "into: checked}, next: new}\n      new: ADDED}", "checked"),
            ("entry: begin\nnodes:", "entry: new\nnodes:\n  new: ADDED, next: begin}", "text"),
        ):
            with self.subTest(old):
                self.write(FILE, original)
                self.edit(old, new.replace("ADDED", added.replace("FIELD", call)))
                self.fork("new")
                self.assertEqual(self.asked()[0], "new " + self.first["state"][call])

    def test_a_migration_is_applied_and_its_old_node_name_will_do(self):
        self.edit("finish:", "close:")
        self.edit("next: finish", "next: close")
        self.edit("entry: begin", "version: 2\nmigrations: [{from: 1, to: 2, rename_nodes: "
                  "{finish: close}, set: {checked: '{{ checked | upper }}'}}]\nentry: begin")
        for node in "finish", "close":
            self.fork(node)
            self.assertEqual(self.asked(), ["finish <CHECK <WRITE <BEGIN T>>>"])

    def test_a_fork_of_a_fork_reaches_back_into_its_original(self):
        self.fork("finish", "--id", "f", "--set", '{"checked": "C"}')
        self.asked()
        self.fork("finish", run="f")
        self.assertEqual(self.asked(), ["finish C"])
        self.fork("check", "--id", "g", run="f")
        self.assertEqual(self.asked()[0], "check <write <begin t>>")
        self.assertEqual(self.history("g")["forked_from"], {"run_id": "r", "node": "review/check"})


class Stopped(HistoryTest):
    def test_a_failed_run_is_forked_from_the_step_that_failed(self):
        self.serve(NESTED, answer=lambda text: servers.failure(400) if "write" in text else text)
        self.error({"text": "t"}, "--id", "r")
        self.assertIn('never came to "finish"', self.fork("finish", status=2).err)
        self.edit("write {{", "draft {{")
        self.asked()
        self.fork("write")
        self.assertEqual(self.asked()[0], "draft begin t")
        self.assertEqual(self.history()["status"], "failed")

    def test_a_loop_is_forked_from_its_last_round(self):
        self.pipeline(LOOP)
        self.state({}, "--id", "r")
        self.edit("n + 1", "n + 10")
        self.assertEqual(self.fork("count").json["state"], {"n": 12, "log": [0, 1, 2]})

    def test_a_signal_is_asked_for_again(self):
        self.pipeline(REVIEW)
        self.run_file({"amount": 5}, "--id", "r", status=3)
        self.assertIn('never came to "pay"', self.fork("pay", status=2).err)
        self.fork("wait", "--id", "early", status=3)
        self.oa("resume", FILE, "r", "--signal", '{"approved": true}')
        for node in "wait", "review":
            fork = self.fork(node, "--set", '{"amount": 500}', "--id", node, status=3).json
            self.assertEqual(fork["state"], {"amount": 500, "approved": False, "paid": 0})
            refused = self.oa("resume", FILE, node, "--signal", "{}").json
            self.assertEqual(refused["state"]["paid"], 0)

    def test_a_fork_does_not_inherit_what_its_original_did_after_they_parted(self):
        self.pipeline(REVIEW)
        self.run_file({"amount": 5}, "--id", "r", status=3)
        self.oa("resume", FILE, "r", "--signal", '{"approved": true}')
        self.fork("wait", "--id", "f", status=3)
        self.assertIn('never came to "pay"', self.fork("pay", run="f", status=2).err)

    def test_a_session_is_left_alone_and_a_fork_may_begin_a_new_one(self):
        self.pipeline(LOOP)
        self.state({}, "--id", "r", "--session", "s")
        session = self.oa("sessions", "s", "--json").json
        self.edit("n + 1", "n + 10")
        self.fork("count", "--id", "f")
        self.assertIsNone(self.history("f")["session_id"])
        self.assertIn("choose a new session", self.fork("count", "--session", "s", status=2).err)
        self.fork("count", "--session", "other")
        self.assertEqual(self.oa("sessions", "s", "--json").json, session)
        self.assertEqual(self.oa("sessions", "other", "--json").json["state"],
                         {"n": 12, "log": [0, 1, 2]})


class Agents(AgentTest):
    def test_an_agent_starts_over_and_needs_a_new_approval_and_key(self):
        self.agent(lambda body: "done" if len(body["messages"]) > 2 else pay(5),
                   tool="approval: true")
        first = self.pause()
        self.answer(first)
        self.edit_file("Be careful.", "Be quick.")
        result = self.oa("fork", FILE, "r", "--from", "help/tool", "--id", "f", status=3)
        self.assertIn('is inside "help"', result.err)
        self.assertEqual(self.model.bodies[-1]["messages"][0]["content"], "Be quick.")
        answer = {"signal_id": first["signal_id"], "decision": "approve"}
        self.oa("resume", FILE, "f", "--signal", json.dumps(answer), status=2)
        self.assertEqual(self.paid(), [5])
        answer["signal_id"] = result.json["signal"]["signal_id"]
        self.oa("resume", FILE, "f", "--signal", json.dumps(answer))
        self.assertEqual(len({key for key, _ in self.logged()}), 2)


class Canned(HistoryTest):
    def test_a_fork_that_builds_on_a_canned_reply_says_so(self):
        self.serve(NESTED)
        self.write("replies.yaml", "- {text: canned}")
        self.state({"text": "t"}, "--id", "r", "--override", "models.m.base_url=",
                   "--override", "models.m.replies=replies.yaml")
        self.assertTrue(self.fork("finish").json["scripted"])
        self.assertNotIn("scripted", self.fork("begin").json)
