"""`oa run`: its options, its result and its exit statuses."""
import os
import re
import subprocess

import support
from support import FILE

COUNTER = """
    name: counter
    state:
      n: int
      limit: {type: int, default: 3}
      log: {type: list<string>, default: [], reducer: append}
    output: [n, log]
    entry: add
    nodes:
      add:
        set: {n: "{{ n + 1 }}", log: ["saw {{ n }}"]}
        next:
          - {if: n < limit, to: add}
          - {to: END}
"""


class Run(support.CliTest):
    def setUp(self):
        super().setUp()
        self.pipeline(COUNTER)

    def test_prints_one_object_with_the_output_fields(self):
        result = self.run_file({"n": 1}, "--id", "r-1", "--correlation-id=c-1", "--meta", "a=007",
                               "--meta", "b=x=y", "--meta-json", '{"seats": 40}')
        shown = result.json
        self.assertRegex(shown.pop("trace_id"), "^[0-9a-f]{32}$")
        self.assertEqual(shown, {
            "status": "completed", "run_id": "r-1", "invocation_id": "r-1", "correlation_id": "c-1",
            "metadata": {"seats": 40, "a": "007", "b": "x=y"},
            "state": {"n": 3, "log": ["saw 1", "saw 2"]},
            "usage": {"input_tokens": None, "output_tokens": None, "cost": None}})
        self.assertEqual((result.out.count("\n"), result.err), (1, ""))

    def test_input_comes_from_a_file_or_standard_input(self):
        self.write("in.json", '\ufeff{"n": 7}\r\n')
        self.assertEqual(self.oa("run", "--input", "@in.json", FILE).json["state"]["n"], 8)
        piped = self.oa("run", FILE, "--input", "-", stdin='{"n": 8}')
        self.assertEqual(piped.json["state"]["n"], 9)

    def test_refuses_bad_input_and_options(self):
        good = ("--input", '{"n": 1}')
        for message, *words in [
            ('"n"',),
            ("int", "--input", '{"n": "1"}'),
            ("extra", "--input", '{"n": 1, "extra": 1}'),
            ("line 1, column", "--input", '{"n": '),
            ("@PATH", "--input", "in.json"),
            ("cannot read no.json", "--input", "@no.json"),
            ("error_message", *good, "--meta", "error_message=x"),
            ("openarmature.x", *good, "--meta", "openarmature.x=x"),
            ('"a"', *good, "--meta-json", '{"a": {"b": 1}}'),
            ("KEY=TEXT", *good, "--meta", "tenant"),
            ("given twice", *good, "--meta", "a=1", "--meta", "a=2"),
            ("given twice", *good, *good),
            ("whole number", *good, "--max-steps", "-1"),
            ("no option --nope", *good, "--nope"),
            ("--id needs ID", *good, "--id"),
            ("takes no value", *good, "--trace=yes"),
            ("too many", *good, "more.yaml"),
            ("needs a store", *good, "--session", "s", "--store", "none"),
        ]:
            with self.subTest(words=words):
                self.refused(message, "run", FILE, *words)
        self.assertEqual(self.oa("runs", "--json").out, "")

    def test_refuses_input_past_the_limit(self):
        with open(self.folder / "big.json", "wb") as big:
            big.truncate((64 << 20) + 1)
        self.refused("64 MiB", "run", FILE, "--input", "@big.json")

    def test_an_id_is_used_once(self):
        self.run_file({"n": 1}, "--id", "once")
        self.refused("once", "run", FILE, "--input", '{"n": 1}', "--id", "once")

    def test_a_loop_stops_at_the_step_limit(self):
        self.assertEqual(self.error({"n": 0}, "--max-steps", 2)["category"], "step_limit_exceeded")
        result = self.run_file({"n": 0, "limit": 99999}, "--store", "none", status=1)
        self.assertEqual(result.json["state"]["n"], 10000)

    def test_the_default_store_is_private_and_made_only_when_needed(self):
        self.run_file({"n": 1}, "--store", "none")
        self.refused("no.yaml", "run", "no.yaml")
        self.env["OA_STORE"] = "other.db"
        self.run_file({"n": 1})
        self.assertEqual({path.name for path in self.folder.glob("*.db")}, {"other.db"})
        self.assertFalse((self.folder / ".oa").exists())
        del self.env["OA_STORE"]
        self.run_file({"n": 1})
        self.assertEqual((self.folder / ".oa/store.db").stat().st_mode & 0o077, 0)

    def test_a_result_that_cannot_be_written_is_a_failure(self):
        with open("/dev/full", "w") as full:
            process = subprocess.run([support.OA, "run", FILE, "--input", '{"n": 1}'], text=True,
                                     cwd=self.folder, env=self.env, stdout=full,
                                     stderr=subprocess.PIPE)
        self.assertEqual((process.returncode, process.stderr),
                         (1, "oa: cannot write to standard output\n"))

    def test_a_trace_keeps_its_root_past_the_span_limit(self):
        result = self.run_file({"n": 0, "limit": 20005}, "--store", "none", "--max-steps", 30000,
                               "--trace")
        self.assertTrue(result.err.startswith("invocation counter"))
        self.assertIn("and 6 more spans", result.err)


class Help(support.CliTest):
    def test_every_command_has_help_with_an_example(self):
        commands = re.findall(r"^  (\w+) {2,}", self.oa("--help").out, re.MULTILINE)
        self.assertLessEqual({"run", "resume", "runs", "prune", "check", "graph"}, set(commands))
        for command in commands:
            self.assertIn(f"Example:\n  oa {command}", self.oa(command, "--help").out)
        self.assertEqual(self.oa("help", "run").out, self.oa("run", "-h").out)

    def test_version(self):
        self.assertRegex(self.oa("--version").out, r"^oa \d+\.\d+\.\d+ ")

    def test_an_unknown_input_field_is_told_the_known_ones(self):
        self.pipeline("state: {text: string, n: {type: int, default: 0}}\n"
                      "entry: a\nnodes: {a: {set: {}}}")
        for more in [], ["--session", "s"]:
            self.refused('field "message": the state does not declare it. Its fields are text, n',
                         "run", FILE, "--input", '{"message": "a"}', *more)
        self.refused('did you mean "text"?', "run", FILE, "--input", '{"txet": "a"}')

    def test_usage_mistakes(self):
        self.refused("Usage")
        self.refused('no command "walk\\x1b[2J"', "walk\x1b[2J")
        for typed, meant in ("rnu", "run"), ("bach", "batch"), ("servee", "serve"), ("Ui", "ui"):
            self.refused(f'no command "{typed}"; did you mean "{meant}"?', typed)
        for typed in "--inptu={}", "-input":
            self.refused("(did you mean --input?)", "run", FILE, typed)
        self.refused("FILE is missing", "run")
        self.refused("ID is missing", "resume", FILE)


class Example(support.CliTest):
    def test_triage_runs_offline_from_any_folder(self):
        example = support.ROOT / "examples/triage/pipeline.yaml"
        urgent = self.oa("run", example, "--input", '{"text": "It is down"}', "--trace")
        self.assertEqual(urgent.json["state"]["notes"],
                         ["paged: Customers cannot reach the service."])
        self.assertEqual(urgent.json["metadata"], {"escalated": True})
        self.assertRegex(urgent.err, r"\n│ └ llm gpt-4o-mini .* ms  \d+ in, \d+ out\n")
        calm = self.oa("run", example, "--input", '{"text": "A question"}')
        self.assertEqual(calm.json["state"]["notes"], [])

    def test_the_demo_says_that_it_is_scripted(self):
        env = {**self.env, "OA_BUILD": os.fspath(support.OA.parent), "OA_STORE": "none"}
        demo = subprocess.run([support.ROOT / "examples/demo.sh"], env=env, capture_output=True,
                              text=True, check=True)
        self.assertIn("scripted model", demo.stdout)
        self.assertIn('"status":"completed"', demo.stdout)
        self.assertIn("└ tool page", demo.stderr)
