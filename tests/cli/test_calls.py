"""The record of calls, --cache, --record and --replay, as users of `oa` meet them."""
import itertools
import json
import sqlite3
import sys
import threading
from contextlib import closing

import servers
import stored
import support
from agents import AgentTest, calls, pay
from batches import OUT, PRICE, BatchTest, text_of
from support import FILE

TAPE = "calls.jsonl"
STORE = ".oa/store.db"
THREE_PROMPTS = """
    state:
      text: string
      a: {type: string, default: ""}
      b: {type: string, default: ""}
      c: {type: string, default: ""}
    models: {m: {base_url: "${URL}", model: fake}}
    entry: one
    nodes:
      one: {llm: {model: m, user: "One {{ text }}", into: a}, next: two}
      two: {llm: {model: m, user: "Two {{ a }}", into: b}, next: three}
      three: {llm: {model: m, user: "Three {{ b }}", into: c}}
"""
SAMPLING = """
    state: {text: string, replies: {type: list, default: [], reducer: append}}
    output: [replies]
    models:
      m: {base_url: "${URL}", model: fake, headers: {x-key: "${KEY}"}}
    graphs:
      sample:
        state: {text: {type: string, default: ""}, reply: {type: string, default: ""}}
        entry: ask
        nodes: {ask: {llm: {model: m, user: "{{ text }}", into: reply}}}
    entry: each
    nodes:
      each:
        fan_out: {graph: sample, count: 12, inputs: {text: text}, collect_field: reply,
                  target_field: replies}
"""


def counting():
    numbers = itertools.count()
    return lambda body: f"reply {next(numbers)}"


def stored_calls(folder):
    rows = stored.texts(folder / STORE, "SELECT data FROM oa_records ORDER BY id")
    return [json.loads(line[1:]) for row in rows for line in row.split("\n") if line[0] == "+"]


def query(folder, text):
    with closing(sqlite3.connect(folder / STORE)) as store:
        return store.execute(text).fetchone()[0]


class Record(BatchTest):
    def test_it_has_the_providers_words_and_no_credential(self):
        self.env["KEY"] = "sk-very-secret"
        self.serve(servers.failure(400, "sk-very-secret may not say hi"))
        self.error({"text": "hi"}, "--record", TAPE)
        call, = stored_calls(self.folder)
        self.assertIn("may not say hi", call["error"]["message"])
        self.assertNotIn("very-secret", json.dumps(call) + (self.folder / TAPE).read_text())

    def test_record_false_keeps_none(self):
        self.serve()
        self.pipeline((self.folder / FILE).read_text(), "record: false")
        self.state({"text": "hi"})
        self.assertEqual(stored_calls(self.folder), [])
        self.refused("this keeps none", "run", FILE, "--cache")

    def test_a_finished_branch_is_kept_through_a_crash(self):
        replies = {"slow": servers.HANG, "quick": "paid for"}
        self.serve(lambda body: replies[text_of(body)], pipeline="""
            state: {a: {type: string, default: ""}, b: {type: string, default: ""}}
            models: {m: {base_url: "${URL}", model: fake}}
            graphs:
              quick:
                state: {a: {type: string, default: ""}}
                entry: ask
                nodes: {ask: {llm: {model: m, user: quick, into: a}}}
              slow:
                state: {b: {type: string, default: ""}}
                entry: ask
                nodes: {ask: {llm: {model: m, user: slow, into: b}}}
            entry: both
            nodes:
              both:
                branches:
                  quick: {graph: quick, outputs: {a: a}}
                  slow: {graph: slow, outputs: {b: b}}
        """)
        process = self.start("run", FILE, "--id", "r")
        support.wait_until(lambda: len(self.server.requests) == 2 and stored_calls(self.folder))
        process.kill()
        process.wait()
        self.asked()
        self.answer("later")
        state = self.oa("resume", FILE, "r", "--cache").json["state"]
        self.assertEqual((state, self.asked()), ({"a": "paid for", "b": "later"}, ["slow"]))


class Growth(AgentTest):
    def bytes_of_calls(self):
        return [len(json.dumps(call)) for call in stored_calls(self.folder)
                if call["kind"] == "llm"]

    def test_a_late_turn_of_an_agent_takes_no_more_than_an_early_one(self):
        self.agent(*(pay(amount) for amount in range(100, 130)), "done",
                   keys="tools: [pay], max_turns: 40")
        self.state()
        sizes = self.bytes_of_calls()
        self.assertEqual(len(sizes), 31)
        self.assertLess(max(sizes[2:]), sizes[2] + 50)

    def test_nor_does_one_of_a_session(self):
        self.agent(counting())
        for turn in range(10, 22):
            self.state({"task": f"turn {turn}"}, "--session", "s")
        sizes = self.bytes_of_calls()
        self.assertLess(max(sizes[2:]), sizes[2] + 20)


class Cache(BatchTest):
    def reply(self, *words, text="hi"):
        return self.state({"text": text}, "--cache", *words)["reply"]

    def test_edits_to_the_last_prompt_pay_for_that_prompt_alone(self):
        self.texts(*(f"row {number}" for number in range(20)))
        self.serve(pipeline=THREE_PROMPTS)
        for edit in range(3):
            self.pipeline(THREE_PROMPTS.replace("Three", f"Three, edit {edit}"))
            self.batch("--cache", output=f"{edit}.jsonl")
        self.assertEqual(len(self.asked()), 20 * (3 + 1 + 1))
        self.assertEqual(self.lines("2.jsonl")[7]["state"]["c"], "THREE, EDIT 2 TWO ONE ROW 7")

    def test_a_hit_needs_the_same_server_model_settings_and_tenant(self):
        self.serve(counting())
        self.assertEqual([self.reply(), self.reply()], ["reply 0", "reply 0"])
        self.assertEqual(self.reply("--override", "models.m.model=other"), "reply 1")
        self.assertEqual(self.reply("--override", "models.m.config={seed: 1}"), "reply 2")
        self.assertEqual(self.reply("--meta", "tenant=acme"), "reply 3")
        self.serve("elsewhere")
        self.assertEqual(self.reply(), "elsewhere")

    def test_a_hit_is_free_under_a_spent_budget_and_a_rate_limit(self):
        self.serve(more=f"{PRICE}, limits: {{requests_per_minute: 1}}")
        self.reply()
        self.texts("hi", "hi", "hi")
        self.batch("--cache", "--budget", "0.000001")
        self.assertEqual([line["usage"]["cost"] for line in self.lines()], [0, 0, 0])
        self.assertEqual(self.asked(), ["hi"])

    def test_equal_calls_of_two_processes_are_sent_once(self):
        release = threading.Event()
        self.addCleanup(release.set)
        self.serve(lambda body: release.wait() and "once")
        words = ("run", FILE, "--cache", "--input", '{"text": "hi"}')
        first = self.start(*words)
        support.wait_until(lambda: self.server.requests)
        second = self.start(*words)
        support.wait_until(lambda: query(self.folder, "SELECT count(*) FROM oa_runs") == 2)
        release.set()
        for process in (first, second):
            self.assertEqual(self.finish(process).json["state"]["reply"], "once")
        self.assertEqual(self.asked(), ["hi"])

    def test_failures_canned_replies_and_spares_are_not_served_again(self):
        self.serve(servers.failure(400))
        self.error({"text": "hi"}, "--cache")
        self.reply("--override", "models.m.api=scripted",
                   "--override", "models.m.replies=[{text: canned}]")
        spare = self.enterContext(servers.ModelServer("spare"))
        self.answer(servers.failure(503))
        self.assertEqual(self.reply("--override", "models.m.fallback=[s]", "--override",
                                    f"models.s={{base_url: '{spare.url}', model: fake}}"), "spare")
        self.assertEqual(query(self.folder, "SELECT count(*) FROM oa_replies"), 0)

    def test_a_reply_that_failed_its_schema_is_not_served_to_the_retry(self):
        self.serve(pipeline="""
            state: {reply: {type: any, default: null}}
            models: {m: {base_url: "${URL}", model: fake}}
            entry: ask
            nodes:
              ask: {llm: {model: m, user: hi, schema: {type: object, required: [n]}, into: reply}}
        """)
        self.server.replies = ["{}", '{"n": 1}']
        self.assertEqual(self.error({}, "--cache")["category"], "structured_output_invalid")
        for _ in range(2):
            self.assertEqual(self.state({}, "--cache")["reply"], {"n": 1})
        self.assertEqual(len(self.asked()), 2)

    def test_backends_see_a_mark_and_neither_tokens_nor_cost_nor_latency(self):
        self.serve(more=PRICE)
        self.reply()
        otel, langfuse = (self.enterContext(servers.Collector()) for _ in range(2))
        self.env |= otel.as_otel() | langfuse.as_langfuse()
        result = self.run_file({"text": "hi"}, "--cache", "--trace",
                               "--override", "telemetry.otel.enable_metrics=true")
        self.assertRegex(result.err, r"fake.* cache\n")
        span, = (span["attributes"] for span in otel.spans if "llm" in span["name"])
        self.assertEqual(span["openarmature.reused_from"], "cache")
        self.assertEqual(span["openarmature.cost"], 0)
        self.assertEqual([key for key in span if "usage" in key], [])
        self.assertNotIn(b"operation.duration", otel.bytes)
        seen, = (span["attributes"] for span in langfuse.spans if "llm" in span["name"])
        self.assertEqual(json.loads(seen["langfuse.observation.cost_details"]), {"total": 0})
        self.assertRegex(str(seen), r"openarmature_reused_from\W+cache")
        self.run_file({"text": "new"}, "--override", "telemetry.otel.enable_metrics=true")
        self.assertIn(b"operation.duration", otel.bytes)

    def test_prune_and_erase_drop_entries(self):
        self.serve(counting())
        self.reply("--meta", "user=ann")
        self.oa("erase", "--where", "user=ann")
        self.assertEqual(query(self.folder, "SELECT count(*) FROM oa_replies"), 0)
        self.assertEqual(self.reply(), "reply 1")
        self.assertIn("0 cached", self.oa("prune", "--cache-only", "--older-than", "1h").out)
        self.assertIn("1 cached", self.oa("prune", "--cache-only", "--older-than", "0").out)
        self.assertEqual(self.reply(), "reply 2")
        self.assertEqual(len(stored_calls(self.folder)), 2)


class Replay(BatchTest):
    def setUp(self):
        super().setUp()
        self.env["KEY"] = "secret"

    def go_offline(self):
        self.server.requests.clear()
        del self.env["URL"], self.env["KEY"]

    def tape(self, name=TAPE):
        return (self.folder / name).read_text()

    def test_equal_rows_and_instances_each_get_their_own_reply_again(self):
        self.serve(counting(), pipeline=SAMPLING)
        self.texts(*["same"] * 6)
        self.batch("--record", TAPE)
        recorded = [line["state"] for line in self.lines()]
        self.go_offline()
        collector = self.enterContext(servers.Collector())
        self.env |= collector.as_otel()
        text = (self.folder / FILE).read_text().replace("entry: each", "entry: new")
        self.pipeline(text + "\n  new: {set: {replies: []}, next: each}")
        self.batch("--replay", TAPE, output="again.jsonl")
        self.assertEqual([line["state"] for line in self.lines("again.jsonl")], recorded)
        self.assertEqual(self.server.requests + collector.requests, [])

    def test_the_file_is_the_same_whatever_the_concurrency(self):
        self.serve(pipeline=SAMPLING)
        self.texts(*"abcdefghijk")
        self.batch("--record", "one.jsonl", "--concurrency", "1")
        self.batch("--record", TAPE, "--concurrency", "11", output="other.jsonl")
        self.batch("--record", TAPE, "--cache", output="third.jsonl")
        self.assertEqual(self.tape(), self.tape("one.jsonl"))
        self.assertEqual([line["at"] for line in self.lines(TAPE)[:12]],
                         [f"each[{index}]/ask" for index in range(12)])

    def test_a_finished_batch_says_that_it_recorded_nothing(self):
        self.serve()
        self.texts("a")
        self.batch()
        self.assertIn(f"no call was made, so {TAPE} stays", self.batch("--record", TAPE).err)

    def test_recording_again_replaces_that_input_alone(self):
        self.serve(counting())
        for text in "aba":
            self.state({"text": text}, "--record", TAPE)
        self.assertEqual(sorted(line["reply"]["message"]["content"] for line in self.lines(TAPE)),
                         ["reply 1", "reply 2"])

    def test_a_miss_shows_the_difference_and_nothing_absorbs_it(self):
        self.serve()
        self.state({"text": "Is it \x1b raining?"}, "--record", TAPE)
        result = self.run_file({"text": "Is it \x1b snowing?"}, "--replay", TAPE, "--override",
                               "nodes.ask.on_failure={set: {reply: none}}", status=1)
        self.assertEqual(result.json["error"]["category"], "replay_miss")
        self.assertNotIn("snow", result.out.split('"error"')[1].split("}")[0])
        self.assertIn('  | request.messages[0].content\n  |   recorded: "Is it \\u001b raining?"\n'
                      '  |   now:      "Is it \\u001b snowing?"', result.err)
        self.assertIn(f"--replay {TAPE}", result.err)

    def test_a_failure_is_replayed_and_no_key_command_runs(self):
        self.write("key.sh", "#!/bin/sh\ntouch asked; echo key")
        self.serve(servers.failure(400, "too long", "context_length"),
                   more="api_key_command: [./key.sh]")
        self.pipeline((self.folder / FILE).read_text().replace("api_key_env: KEY, ", ""))
        failed = self.error({"text": "hi"}, "--record", TAPE)
        (self.folder / "asked").unlink()
        self.assertEqual(self.error({"text": "hi"}, "--replay", TAPE), failed)
        self.assertFalse((self.folder / "asked").exists())

    def test_a_file_as_people_save_it_is_read_and_a_fault_names_its_line(self):
        self.serve(more="config: {temperature: 1.0}")
        self.state({"text": "hi"}, "--record", TAPE)
        line = json.dumps(json.loads(self.tape()), sort_keys=True).replace(": 1.0", ": 1")
        self.assertIn('"temperature": 1}', line)
        (self.folder / TAPE).write_bytes(f"\ufeff\r\n{line}\r\n \r\n".encode())
        self.assertEqual(self.state({"text": "hi"}, "--replay", TAPE)["reply"], "HI")
        for fault, words in ((line[:-9], ""), ("[1]", "expected a recorded call"),
                             ("<<<<<<< HEAD", "a merge conflict")):
            self.write(TAPE, f"{line}\n\n{fault}\n")
            self.refused(f"{TAPE}:3: {words}", "run", FILE, "--replay", TAPE)

    def test_mistakes_are_refused_before_any_call(self):
        self.serve()
        self.write(OUT, '{"status": "completed"}\n')
        given = ("run", FILE, "--input", '{"text": "hi"}')
        self.refused(f"{OUT}:1: a recorded call needs", *given, "--record", OUT)
        self.refused('cannot write "no/such.jsonl"', *given, "--record", "no/such.jsonl")
        self.refused(TAPE, *given, "--replay", TAPE)
        self.refused("not both", *given, "--record", TAPE, "--replay", TAPE)
        self.refused("needs a built-in store", *given, "--cache", "--store", "none")
        self.refused("to each `oa worker`",
                     *self.command("--cache", "--queue", "nats://127.0.0.1:1"))
        self.assertEqual(self.asked(), [])


class ReplayedAgent(AgentTest):
    def test_tools_and_their_failures_come_from_the_file(self):
        server = [sys.executable, str(support.ROOT / "tests/support/mcp_server.py"), "log"]
        self.env["TOKEN"] = "secret"
        self.agent(pay(5, 13, 5), calls(("pay", {"amount": "many"})),
                   calls(("box_echo", {"text": "hello"})), "done", keys="tools: [pay, box]",
                   more_tools=f"box: {{mcp: {{command: {server}, env: {{T: '${{TOKEN}}'}}}}}}")
        recorded = self.state({}, "--record", TAPE)
        self.assertEqual(self.told()[-1], "hello")
        (self.folder / "log").unlink()
        del self.env["TOKEN"]
        self.assertEqual(self.state({}, "--replay", TAPE), recorded)
        self.assertEqual((self.paid(), len(self.model.requests)), ([5, 13, 5], 4))
        self.assertFalse((self.folder / "log").exists())

    def test_a_run_and_its_resumes_share_one_file(self):
        self.agent(pay(5), "done", tool="approval: true")
        results = []
        for option in ("--record", "--replay"):
            words = (option, TAPE, "--store", option[2:])
            signal = self.pause(*words) | {"decision": "approve"}
            answer = json.dumps({key: signal[key] for key in ("signal_id", "decision")})
            results.append(self.oa("resume", FILE, "r", "--signal", answer, *words).json["state"])
        self.assertEqual(results[0], results[1])
        self.assertEqual((self.paid(), len(self.model.requests)), ([5], 2))
