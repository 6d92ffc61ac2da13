"""Calls of one turn that overlap."""
import json
import sys
import threading
from pathlib import Path

from agents import AgentTest, calls, pay
from servers import HANG, Response, Server
from support import FILE, PATIENCE_S, wait_until

SERVER = Path(__file__).resolve().parents[1] / "support/mcp_server.py"


def look(*ids):
    return [("look", {"id": str(each)}) for each in ids]


class Parallel(AgentTest):
    def lookups(self, answer, *wanted, keys="", **more):
        self.server = self.enterContext(Server(lambda request: answer(request.path[1:])))
        tool = {"http": {"url": self.server.url + "/{{ id }}"}, "parallel": True, **more}
        self.agent(calls(*wanted), "Done", keys="tools: [look, pay], " + keys,
                   more_tools="look: " + json.dumps(tool))

    def asked(self):
        return [request.path[1:] for request in self.server.requests]

    def test_results_come_in_the_models_order(self):
        ended = {name: threading.Event() for name in "1234"}
        ended["4"].set()

        def last_first(name):
            overlapped = ended[str(int(name) + 1)].wait(PATIENCE_S)
            ended[name].set()
            return Response(500 if name == "2" else 200, f"{name} {overlapped}".encode())

        self.lookups(last_first, *look(1, 2, 3))
        messages = self.state()["messages"]
        self.assertEqual(self.told(), ["1 True", 'Error: tool "look": HTTP 500\n2 True', "3 True"])
        self.assertEqual([each.get("tool_call_id") for each in messages[2:5]],
                         ["call-0", "call-1", "call-2"])
        self.assertEqual(len({each.headers["Idempotency-Key"] for each in self.server.requests}), 3)

    def test_a_failure_that_ends_the_run_names_the_tool(self):
        messages = []
        for wanted in (look(1), look(1, 2)):
            self.lookups(None, *wanted, bind={"id": "{{ meta.tenant }}"})
            messages.append(self.error()["message"])
        self.assertIn('failed: tool "look": cannot bind', messages[0])
        self.assertEqual(messages[1], messages[0])

    def test_any_other_call_keeps_its_place(self):
        self.lookups(lambda name: Response(200, f"{name} after {self.paid()}".encode()),
                     *look(1, 2), ("pay", {"amount": 5}), *look(3), ("nothing", {}), *look(4, 5),
                     keys="max_result_bytes: 11")
        self.state()
        self.assertEqual(self.told(), ["1 after []", "2 after []", "paid\n", "3 after [5]",
                                       "Error: there is no tool of that name", "4 after [5]",
                                       "5 after [5]"])

    def test_a_result_that_was_saved_is_not_asked_for_again(self):
        self.lookups(lambda name: HANG if self.asked().count("slow") == 1 and name == "slow"
                     else Response(200, name.encode()), *look("slow", "quick"))
        process = self.start("run", FILE, "--id", "r")
        wait_until(lambda: len(self.asked()) == 2)
        wait_until(lambda: '"content":"quick"' in self.oa("show", "r", "--json").out)
        process.kill()
        process.wait()
        self.oa("resume", FILE, "r")
        self.assertEqual((self.told(), sorted(self.asked())),
                         (["slow", "quick"], ["quick", "slow", "slow"]))
        keys = {each.headers["Idempotency-Key"] for each in self.server.requests}
        self.assertEqual(len(keys), 2)

    def test_several_approvals_are_open_at_once_and_the_other_calls_go_on(self):
        self.agent(pay(200, 5, 300, 400), "Done",
                   tool="parallel: true\n                approval: amount > 100")
        first, second, third = self.run_file({}, "--id", "r", status=3).json["signals"]
        self.assertEqual(self.paid(), [5])
        self.answer(third, arguments={"amount": 40}, status=3)
        self.answer(first, "deny", status=3)
        self.answer(second)
        self.assertEqual(self.paid(), [5, 40, 300])
        self.assertEqual(self.told()[:3], ['{"denied":true}', "paid\n", "paid\n"])
        self.assertIn('changed its arguments to {"amount":40}', self.told()[3])

    def test_bound_values_come_from_the_graph_around_the_agent(self):
        self.agent(pay(1, 2), "Done",
                   tool='parallel: true\n                bind: {for: "{{ task }}"}')
        self.state()
        self.assertEqual([json.loads(each)["for"] for _, each in self.logged()], ["Pay them"] * 2)

    def test_chosen_tools_of_an_mcp_server(self):
        entry = {"mcp": {"command": [sys.executable, str(SERVER), "log"]}, "parallel": ["gather"]}
        self.agent(calls(*(("s_gather", {"text": each, "count": 3}) for each in "abc")), "Done",
                   keys="tools: [s]", more_tools="s: " + json.dumps(entry))
        self.state()
        self.assertEqual(self.told(), ["a", "b", "c"])
