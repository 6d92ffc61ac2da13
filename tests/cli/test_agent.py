"""The `agent` node, and MCP servers in pipeline files."""
import json
import signal
import sys

import support
from agents import AgentTest, calls, pay
from servers import HANG, failure
from support import FILE


class Loop(AgentTest):
    def test_results_go_back_in_order_and_a_session_keeps_the_conversation(self):
        self.agent(pay(1, 2), "Done", "Again")
        state = self.state({}, "--session", "s")
        self.assertEqual((state["answer"], self.paid()), ("Done", [1, 2]))
        self.assertEqual([each.get("tool_call_id", each["role"]) for each in state["messages"]],
                         ["user", "assistant", "call-0", "call-1", "assistant"])
        self.assertEqual(self.told(), ["paid\n", "paid\n"])
        self.assertEqual(len({call_id for call_id, _ in self.logged()}), 2)
        self.assertEqual(len(self.state({}, "--session", "s")["messages"]), 7)
        self.assertEqual(len(self.model.bodies[-1]["messages"]), 7)

    def test_an_empty_reply_does_not_spoil_the_session(self):
        self.agent("", "Hello", "", "Hello", keys="allow_incomplete: true")
        for kind in ("agent", "llm"):
            self.edit_file("agent: {", kind + ": {")
            self.assertEqual(self.state({}, "--session", kind)["answer"], "")
            self.assertEqual(self.state({}, "--session", kind)["answer"], "Hello")

    def test_a_failure_names_the_node_of_the_file(self):
        self.agent(pay(1), failure(400))
        self.assertEqual(self.error(), {
            "category": "provider_invalid_request", "node": "help",
            "message": 'node "help" failed: the model server answered HTTP 400'})

    def test_the_step_limit_names_it_too_and_can_be_raised(self):
        self.agent(pay(1), pay(2), "Done")
        self.assertEqual(self.error({}, "--id", "r", "--max-steps", 3), {
            "category": "step_limit_exceeded", "node": "help",
            "message": 'node "help" failed: the agent has taken 3 steps without ending'})
        self.oa("resume", FILE, "r")
        self.assertEqual((self.paid(), len(self.model.requests)), ([1, 2], 3))

    def test_failures_and_bad_calls_go_back_to_the_model(self):
        self.agent(calls(("pay", {"amount": 13}), ("pay", {"amount": 0}), ("steal", {}),
                         ("pay", '{"amount": '), ("pay", {"amount": 4})), "Sorry")
        self.assertEqual(self.state()["answer"], "Sorry")
        self.assertEqual(self.paid(), [13, 4])
        parts = ["the bank says no", "/amount", "no tool of that name", "must be a map", "paid"]
        for part, told in zip(parts, self.told(), strict=True):
            self.assertIn(part, told)

    def test_a_structured_answer_is_corrected(self):
        self.agent(pay(1), '{"sum": "one"}', '{"sum": 1}', keys="""tools: [pay],
            schema: {type: object, properties: {sum: {type: integer}}},
            reask: {user: "Mend it: {{ task }}"}""".replace("\n", ""))
        self.assertEqual(self.state()["answer"], {"sum": 1})
        self.assertEqual(self.model.bodies[-1]["messages"][-1]["content"], "Mend it: Pay them")

    def test_a_schema_is_not_forced_on_a_model_that_has_tools(self):
        self.agent("{}", keys="tools: [pay], schema: {type: object, title: Receipt}")
        self.run_file()
        self.edit_file("model: x", "model: x, native_structured_output: true")
        self.run_file()
        asked, forced = self.model.bodies
        self.assertIn("Receipt", asked["messages"][0]["content"])
        self.assertNotIn("response_format", asked)
        self.assertIn("response_format", forced)

    def test_max_turns_fails_before_the_last_calls_and_can_be_raised(self):
        self.agent(pay(1), pay(2), "Done", keys="tools: [pay], max_turns: 2")
        self.assertEqual(self.error({}, "--id", "r")["category"], "max_turns_exceeded")
        self.assertEqual(self.paid(), [1])
        self.edit_file("max_turns: 2", "max_turns: 3")
        self.oa("resume", FILE, "r")
        self.assertEqual((self.paid(), len(self.model.requests)), ([1, 2], 3))

    def test_max_turns_is_twenty_by_default(self):
        self.agent(pay(1), node='on_failure: {set: {answer: "{{ error.category }}"}}')
        self.assertEqual(self.state()["answer"], "max_turns_exceeded")
        self.assertEqual(len(self.model.requests), 20)

    def test_retry_repeats_a_turn_and_no_call(self):
        self.agent(pay(1), failure(503), "Done", node="retry: {backoff_s: 0}")
        self.assertEqual((self.state()["answer"], self.paid()), ("Done", [1]))
        self.assertEqual(self.told(), ["paid\n"])

    def test_a_crash_in_the_fifth_turn_resumes_there(self):
        self.agent(pay(1), pay(2), pay(3), pay(4), pay(5, 99), "Done")
        self.run_file({}, "--id", "r", status=-signal.SIGKILL)
        self.assertEqual(self.oa("resume", FILE, "r").json["state"]["answer"], "Done")
        self.assertEqual((self.paid(), len(self.model.requests)), ([1, 2, 3, 4, 5, 99, 99], 6))


class Mcp(AgentTest):
    def serve(self, *replies, tools, keys="", quirk="", launcher=()):
        command = [*launcher, sys.executable, str(support.ROOT / "tests/support/mcp_server.py"),
                   "log", quirk]
        self.agent(*replies, keys=f"tools: [{tools}]",
                   more_tools=f"fs: {{mcp: {{command: {json.dumps(command)}}}, {keys}}}")

    def messages(self):
        return [json.loads(line) for line in (self.folder / "log").read_text().splitlines()]

    def offered(self):
        return [tool["function"]["name"] for tool in self.model.bodies[0]["tools"]]

    def test_a_server_offers_all_of_its_tools_and_ends_with_the_run(self):
        self.serve(calls(("fs_echo", {"text": "hi"}), ("fs_die", {}), ("fs_spawn", {})), "Done",
                   tools="pay, fs, fs.echo")
        self.assertIn('left out "unusable"', self.run_file().err)
        self.assertEqual(self.offered()[:3], ["pay", "fs_echo", "fs_raw"])
        self.assertEqual(len(self.offered()), 9)
        echoed, died, helper = self.told()
        self.assertEqual(echoed, "hi")
        self.assertIn("the disk is on fire", died)
        for pid in [helper] + [each["pid"] for each in self.messages() if "pid" in each]:
            support.wait_until(lambda: not support.is_running(pid))

    def test_one_tool_may_be_named_and_one_guarded(self):
        self.serve(calls(("fs_flood", {"count": 2}), ("fs_die", {}), ("fs_echo", {"text": "a"})),
                   "Done", tools="fs.echo, fs.flood", keys="approval: [echo]")
        asked = self.pause()
        self.assertEqual(asked["metadata"], {"tool": "fs.echo", "arguments": {"text": "a"}})
        self.answer(asked, arguments={"text": "b"})
        self.assertEqual(self.offered(), ["fs_echo", "fs_flood"])
        self.assertEqual(self.told()[:2], ["xx", "Error: there is no tool of that name"])
        self.assertTrue(self.told()[2].endswith("\nb"))

    def test_checking_starts_no_server_and_a_wrong_name_costs_no_turn(self):
        self.serve("Done", tools="fs.eco")
        self.oa("check", FILE)
        self.oa("graph", FILE)
        self.assertFalse((self.folder / "log").exists())
        self.assertIn("Its tools are: fs.echo", self.run_file(status=1).err)
        self.assertEqual(self.model.requests, [])

    def test_an_interrupt_cancels_the_call_and_ends_the_server(self):
        # The server has only a second to read the notice. `tee` is outside its group, and has all
        # the time that it needs.
        self.serve(calls(("fs_hang", {})), tools="fs",
                   launcher=("bash", "-c", 'exec "$@" < <(exec setsid tee -p sent)', "-"))
        process = self.start("run", FILE)
        log = self.folder / "log"
        support.wait_until(lambda: log.exists() and "tools/call" in log.read_text())
        process.send_signal(signal.SIGINT)
        self.finish(process, status=130)
        self.assertFalse(support.is_running(self.messages()[0]["pid"]))
        support.wait_until(lambda: "notifications/cancelled"
                           in (self.folder / "sent").read_text().rstrip().rpartition("\n")[2])

    def test_a_server_and_its_children_do_not_outlive_a_killed_oa(self):
        self.serve(calls(("fs_spawn", {})), HANG, tools="fs", quirk="stubborn")
        process = self.start("run", FILE)
        support.wait_until(lambda: len(self.model.requests) == 2)
        process.kill()
        for pid in (self.messages()[0]["pid"], *self.told()):
            support.wait_until(lambda: not support.is_running(pid))

    def test_mistakes(self):
        for entry, name, message in [
                ("{mcp: {command: [a], url: 'http://127.0.0.1'}}", "fs.a", "either"),
                ("{mcp: {comand: [a]}}", "fs.a", 'did you mean "command"'),
                ("{mcp: {command: [a]}, approval: yes}", "fs.a", '"approval" must be'),
                ("{mcp: {command: [a]}}", "fs", "name one of its tools"),
                ("{mcp: {command: [a]}}", "fz.a", 'unknown tool "fz.a"')]:
            with self.subTest(entry=entry, name=name):
                self.pipeline(f"tools: {{fs: {entry}}}", "entry: a",
                              f"nodes: {{a: {{tool: {{name: {name}}}}}}}")
                self.refused(message, "check", FILE)
