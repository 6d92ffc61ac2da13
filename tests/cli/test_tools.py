"""Command tools."""
import signal

import support
from support import FILE


class Tools(support.CliTest):
    def tool(self, script, keys="", node=""):
        self.write("tool.sh", f"#!/bin/sh\n{script}\n")
        self.pipeline(f"""
            state: {{x: {{type: any, default: 1}}, out: {{type: any, default: null}}}}
            tools: {{t: {{command: [./tool.sh, "a b", 5], {keys}}}}}
            entry: a
            nodes:
              a: {{tool: {{name: t, arguments: {{x: "{{{{ x }}}}"}}, into: out}}, {node}}}
        """)

    def wait_for_end_of_helper(self):
        pid = int((self.folder / "pid").read_text())
        support.wait_until(lambda: not support.is_running(pid))

    def test_arguments_arrive_as_json_and_json_comes_back(self):
        self.tool("cat")
        given = "$(touch hit); " + "é" * 40000
        self.assertEqual(self.state({"x": given})["out"], {"x": given})
        self.assertFalse((self.folder / "hit").exists())

    def test_other_output_is_text_and_words_are_not_split(self):
        self.tool('echo "$1|$2"')
        self.assertEqual(self.state()["out"], "a b|5\n")

    def test_the_environment_is_minimal(self):
        self.env.update(SECRET="hidden", PASSED="on")
        self.tool("env", 'env: {MINE: "${PASSED} $${PASSED}", PORT: 80}')
        result = self.run_file().json
        env = dict(line.split("=", 1) for line in result["state"]["out"].splitlines())
        self.assertEqual((env["MINE"], env["PORT"]), ("on ${PASSED}", "80"))
        self.assertIn(result["trace_id"], env["TRACEPARENT"])
        self.assertNotIn("SECRET", env)

    def test_a_failure_carries_standard_error(self):
        script = r"printf 'no\033[2J\n\n' >&2; exit 3"
        self.tool(script)
        result = self.run_file(status=1)
        self.assertEqual(result.json["error"]["message"],
                         'node "a" failed: tool "t": the command exited with status 3')
        self.assertIn("  | no\\x1b[2J\n", result.err)
        self.tool(script, node='on_failure: {set: {out: "{{ [error.type, error.message] }}"}}')
        self.assertEqual(self.state()["out"], ["command_failed", "no\x1b[2J\n"])

    def test_standard_error_is_kept_up_to_its_limit(self):
        self.tool("yes | head -c 10000000 >&2; exit 1",
                  node='on_failure: {set: {out: "{{ error.message | length }}"}}')
        self.assertEqual(self.state()["out"], (1 << 20) - 1)

    def test_a_missing_program_is_named(self):
        self.tool("")
        (self.folder / "tool.sh").unlink()
        self.assertIn("cannot start ./tool.sh", self.error()["message"])

    def test_arguments_are_checked_before_it_starts(self):
        self.tool("touch ran", "parameters: {type: object, properties: {x: {type: string}}}")
        self.assertIn("/x", self.run_file(status=1).err)
        self.assertFalse((self.folder / "ran").exists())

    def test_another_call_at_the_same_step_has_another_id(self):
        self.write("t.sh", '#!/bin/sh\necho "$OA_CALL_ID" >> ids; wc -l < ids; [ -z "$1" ]')
        self.pipeline("""
            tools: {choose: {command: [./t.sh]}, act: {command: [./t.sh, fail]}}
            graphs:
              g:
                state: {n: {type: int, default: 0}}
                entry: a
                nodes:
                  a: {tool: {name: choose, into: n}, next: b}
                  b: {tool: {name: act, arguments: {n: "{{ n }}"}}}
            entry: a
            nodes: {a: {subgraph: {graph: g}, retry: {max_attempts: 2, backoff_s: 0}}}
        """)
        self.error()
        choose, act, choose_again, act_otherwise = (self.folder / "ids").read_text().split()
        self.assertEqual(choose, choose_again)
        self.assertNotEqual(act, act_otherwise)

    def test_retries_and_resumes_keep_the_call_id(self):
        self.tool('echo "$OA_CALL_ID" >> ids; [ "$(wc -l < ids)" -ge 3 ]',
                  node="retry: {max_attempts: 2, backoff_s: 0}")
        self.run_file({}, "--id", "r", status=1)
        self.oa("resume", FILE, "r")
        self.run_file()
        ids = (self.folder / "ids").read_text().split()
        self.assertEqual((len(ids), len(set(ids[:3])), len(set(ids))), (4, 1, 2))

    def test_timeouts_and_the_output_limit(self):
        caught = 'on_failure: {set: {out: "{{ error.type or error.category }}"}}'
        self.tool("sleep 1000", "timeout_s: 0.1", caught)
        self.assertEqual(self.state()["out"], "command_timeout")
        self.tool("sleep 1000", node="timeout_s: 0.1")
        self.assertEqual(self.error()["category"], "node_timeout")
        self.tool("yes", node=caught)
        self.assertEqual(self.state()["out"], "command_output_too_large")
        self.tool("printf 1234", "max_output_bytes: 3")
        self.assertIn("more than 3 bytes", self.error()["message"])

    def test_what_a_finished_command_left_running_is_ended(self):
        self.tool("sleep 1000 & echo $! > pid; echo 1")
        self.assertEqual(self.state()["out"], 1)
        self.wait_for_end_of_helper()

    def test_a_command_and_its_children_do_not_outlive_a_killed_oa(self):
        # More than a pipe holds, so the script goes on only once `oa` is following it.
        self.tool("head -c 2000000 /dev/zero; sleep 1000 & echo $! > pid; kill -9 $PPID; wait")
        self.run_file(status=-signal.SIGKILL)
        self.wait_for_end_of_helper()

    def test_a_signal_stops_the_command_and_the_run_resumes(self):
        self.tool("[ -e pid ] && exec echo 2; sleep 1000 & echo $! > new; mv new pid; wait")
        for number in (signal.SIGINT, signal.SIGTERM):
            (self.folder / "pid").unlink(missing_ok=True)
            process = self.start("run", FILE, "--id", number.name, "--store", "my store.db")
            support.wait_until((self.folder / "pid").exists)
            process.send_signal(number)
            result = self.finish(process, 128 + number)
            self.assertEqual(result.json["error"]["category"], "cancelled")
            self.assertIn(f"oa resume {FILE} {number.name} --store 'my store.db'\n", result.err)
            self.wait_for_end_of_helper()
            resumed = self.oa("resume", FILE, number.name, "--store", "my store.db")
            self.assertEqual(resumed.json["state"]["out"], 2)
