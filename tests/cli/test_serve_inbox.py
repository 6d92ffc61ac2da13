"""The approval inbox: what it lists, who answered, answers at once, and waits that expire."""
from concurrent.futures import ThreadPoolExecutor

import agents
import serving
import support
from serving import COMPLETIONS
from test_serve_tenants import TokenTest, bearer, entry, tenant

PAYING = """
    name: paying
    state:
      messages: {type: list, default: [], reducer: append}
    models: {m: {model: m, base_url: "${URL}", retry: {max_attempts: 1}}}
    tools:
      pay:
        command: [./pay.sh]
        parameters: {type: object, properties: {amount: {type: integer}}}
        parallel: true
        approval: amount > 100
    entry: help
    nodes:
      help: {agent: {model: m, tools: [pay], messages: "{{ messages }}", messages_into: messages}}
"""
# It waits again, under the same id, after each answer.
LOOPING = """
    state:
      text: {type: string, default: ""}
      answers: {type: list, default: [], session: true}
    models: {m: {model: m, base_url: "${URL}", retry: {max_attempts: 1}}}
    entry: wait
    nodes:
      wait: {suspend: {signal_id: go, accept: [answers]}, next: ask}
      ask:
        llm: {model: m, user: hi, into: text}
        next: [{if: "text == 'end'", to: END}, {to: wait}]
"""
APPROVE, DENY = {"decision": "approve"}, {"decision": "deny"}


def paying(body):
    """As a model: pays the amounts that the user lists, and then says so."""
    last = body["messages"][-1]
    return agents.pay(*map(int, last["content"].split())) if last["role"] == "user" else "Paid."


def at_once(*calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        return [future.result() for future in [pool.submit(*call) for call in calls]]


class PayingTest(TokenTest):
    def serve_paying(self, text=PAYING, model=paying, words=()):
        if model:
            self.model(model)
        self.write("pay.sh", agents.PAY)
        people = [tenant(name, metadata={"tenant": "a"}, can=["read", "approve"])
                  for name in ("ann", "bob")]
        server = self.serve_for(text, tenant("a", can=["run", "read"]), tenant("b"), *people,
                                tenant("boss", metadata={"tenant": "a"}), entry("watch", can=[]),
                                words=words)
        server.headers = bearer("a")
        return server

    def paid(self):
        calls = self.folder / "calls"
        lines = calls.read_text().splitlines() if calls.exists() else []
        return sorted(int(line.rsplit(":", 1)[1].rstrip("}")) for line in lines)

    def waiting(self, server, amounts):
        """Gives the run's path, and the ids of its waits."""
        run = server.post("/runs", {"input": {"messages": [serving.user(amounts)]}}).json
        return f"/runs/{run['run_id']}", [wait["signal_id"] for wait in run["signals"]]

    def approvers(self, path):
        steps = self.oa("show", path.split("/")[2], "--json").json["steps"]
        return {step["signal"]["signal_id"]: step["signal"].get("by")
                for step in steps if step["kind"] == "signal"}


class Inbox(PayingTest):
    def test_a_listing_is_enough_to_answer_singly_or_together(self):
        server = self.serve_paying()
        pause = server.chat("101 102 103").json["oa"]
        [run] = server.get("/runs?status=suspended", bearer("ann")).json["runs"]
        self.assertEqual([wait["metadata"] for wait in run["signals"]],
                         [{"tool": "pay", "arguments": {"amount": n}} for n in (101, 102, 103)])
        self.assertEqual(pause["signals"], run["signals"])
        path, ids = f"/runs/{run['run_id']}", [wait["signal_id"] for wait in run["signals"]]
        server.headers = bearer("ann")
        self.assert_error(server.post(f"{path}/signal", APPROVE), 409, "suspension_record_invalid",
                          "say which")
        left = server.post(f"{path}/signal?signal_id={ids[1]}", APPROVE).json["signals"]
        self.assertEqual(([wait["signal_id"] for wait in left], self.paid()), (ids[::2], [102]))
        for status, body in ((409, dict.fromkeys(ids, APPROVE)), (400, {}), (400, APPROVE),
                             (400, {ids[0]: APPROVE, ids[2]: {"decision": "maybe"}})):
            self.assertEqual(server.post(f"{path}/signals", body).status, status)
        reply = server.post(f"{path}/signals", {ids[0]: APPROVE, ids[2]: DENY}, bearer("bob"))
        self.assertEqual((reply.status, self.paid()), (200, [101, 102]))
        self.assertEqual(self.approvers(path), dict(zip(ids, ("bob", "ann", "bob"))))
        self.assertIn(f"signal {ids[1]} from ann", self.oa("show", run["run_id"]).out)

    def test_a_request_cannot_name_the_approver(self):
        server = self.serve_paying()
        path, [wait] = self.waiting(server, "101")
        for key in ("by", "answered_by"):
            self.assertEqual(
                server.post(f"{path}/signal", {**APPROVE, "signal_id": wait, key: "bob"},
                            bearer("ann")).status, 400)
        server.post(f"{path}/signal?signal_id={wait}&by=bob&answered_by=bob", APPROVE,
                    bearer("ann"))
        self.assertEqual(self.approvers(path), {wait: "ann"})

    def test_of_two_answers_to_one_wait_one_wins(self):
        server = self.serve_paying()
        other = self.serve_paying(model=None)
        for amounts in ("101", "102 103"):
            before = self.paid()
            path, ids = self.waiting(server, amounts)
            target = f"{path}/signal?signal_id={ids[0]}"
            yes, no = at_once((server.post, target, APPROVE, bearer("ann")),
                              (other.post, target, DENY, bearer("bob")))
            approved = no.status == 409
            self.assert_error(no if approved else yes, 409, "suspension_record_invalid")
            self.assertLess((yes if approved else no).status, 300)
            self.assertEqual(self.approvers(path), {ids[0]: "ann" if approved else "bob"})
            self.assertEqual(len(self.paid()), len(before) + approved)

    def test_answers_to_different_waits_all_count(self):
        servers = [self.serve_paying(), self.serve_paying(model=None)]
        path, ids = self.waiting(servers[0], "101 102 103")
        replies = at_once(*((servers[n % 2].post, f"{path}/signal?signal_id={wait}", APPROVE,
                             bearer("ann")) for n, wait in enumerate(ids)))
        self.assertEqual(sorted(reply.status for reply in replies), [200, 202, 202])
        self.assertEqual(self.paid(), [101, 102, 103])

    def test_a_late_answer_is_not_taken_for_the_next_wait(self):
        gate = serving.Gate()
        model = self.model(gate)
        server = self.serve_text(LOOPING)
        path = f"/runs/{server.post('/runs', {'session_id': 's'}).json['run_id']}"
        # The later ones wait for the session, until the run has come to its next wait.
        sent = [server.send("POST", f"{path}/signal", {"answers": [n]}) for n in range(2)]
        support.wait_until(lambda: model.requests)
        sent.append(server.send("POST", f"{path}/signal", {"answers": [2]}))
        support.wait_until(lambda: b"oa_runs_in_flight 3" in server.get("/metrics").body)
        gate.open()
        self.assertEqual(sorted(each.getresponse().status for each in sent), [202, 409, 409])
        self.assertEqual(len(model.requests), 1)

    def test_the_right_to_run_never_approves(self):
        server = self.serve_paying()
        pause = server.post(COMPLETIONS, {"messages": [serving.user("101")]},
                            {"X-Session-Id": "s"}).json["oa"]
        path, wait = f"/runs/{pause['run_id']}", pause["signal"]["signal_id"]
        answer = {**APPROVE, "signal_id": wait}
        self.assertEqual(server.post(f"{path}/signal", answer).status, 403)
        self.assertEqual(server.post(f"{path}/signals", {wait: APPROVE}).status, 403)
        self.assertEqual(server.chat("102", session="s", signal=answer, **answer).status, 409)
        self.assertEqual(server.post("/runs", {"run_id": pause["run_id"], "signal": answer}).status,
                         400)
        server.chat("101", {"role": "assistant", **agents.pay(101)}, signal=answer)
        server.post(f"{path}/resume", answer)
        self.assertEqual(server.get(path).json["status"], "suspended")
        server.ask("DELETE", path)
        server.post(f"{path}/resume", {})
        self.assertEqual(self.paid(), [])

    def test_cancelling_and_resuming_does_not_repeat_an_approved_call(self):
        server = self.serve_paying()
        self.write("pay.sh", agents.PAY.replace("echo paid", "mkdir began && exec tail -f /dev/null"
                                                             "; echo paid"))
        path, waits = self.waiting(server, "101")
        server.post(f"{path}/signals?wait=false", {waits[0]: APPROVE}, bearer("ann"))
        support.wait_until((self.folder / "began").exists)
        self.assertEqual(server.ask("DELETE", path).status, 200)
        self.assert_error(server.post(f"{path}/resume"), 403, "forbidden", '"approve"')
        self.assertEqual(self.paid(), [101])
        self.assertEqual(server.post(f"{path}/resume", {}, bearer("boss")).status, 200)

    def test_a_wait_expires_by_itself_in_a_chat_too(self):
        server = self.serve_paying(PAYING.replace("parallel: true", "expires_s: 0.01"))
        runs = [server.chat("101", session="s").json["oa"]["run_id"],
                self.waiting(server, "102")[0].split("/")[2]]
        for run in runs:
            support.wait_until(lambda: server.get(f"/runs/{run}").json["status"] == "completed")
            self.assertIn("expired", str(server.get(f"/runs/{run}").json["state"]))
        self.assertEqual((server.chat("1", session="s").text, self.paid()), ("Paid.", [1]))
