"""What an HTTP caller may set, and what a server leaves alone in a run that it did not start."""
import serving
import support
from support import FILE

STATE = """
    state:
      amount: int
      note: {type: string, default: ""}
      approved: {type: bool, default: false}
"""
DIRECT = """
    entry: route
    nodes:
      route: {set: {}, next: [{if: approved, to: END}, {to: ask}]}
      ask: {suspend: {accept: [approved, amount]}}
"""
NESTED = """
    graphs:
      inner:
        state: {ok: {type: bool, default: false}}
        entry: ask
        nodes: {ask: {suspend: {accept: [ok]}}}
      middle:
        state: {approved: {type: bool, default: false}}
        entry: down
        nodes: {down: {subgraph: {graph: inner, MAPPING}}}
    entry: top
    nodes: {top: {subgraph: {graph: middle}}}
"""


class Guards(serving.ServeTest):
    def assert_refused(self, server, field, value):
        for path, headers in (("/runs", {}), ("/runs?wait=false", {}), ("/runs", serving.EVENTS),
                              ("/runs", {"X-Session-Id": "s"})):
            reply = server.post(path, {"input": {"amount": 1, field: value}}, headers)
            self.assertEqual(reply.status, 400)
            self.assertIn(f'may not set the field "{field}"', reply.json["error"]["message"])

    def test_a_caller_cannot_set_what_a_pause_waits_for(self):
        for rest in (DIRECT, NESTED.replace("MAPPING", "inputs: {ok: approved}"),
                     NESTED.replace("MAPPING", "outputs: {approved: ok}")):
            server = self.serve(self.pipeline(STATE, rest))
            self.assert_refused(server, "approved", True)
            run = server.post("/runs", {"input": {"amount": 1, "note": "n"}}).json
            self.assertEqual(run["status"], "suspended")
        self.assertEqual(len(self.oa("runs", "--json").lines), 3)

    def test_input_lists_what_a_caller_may_set(self):
        server = self.serve(self.pipeline(STATE, DIRECT, "input: [amount, approved]"))
        self.assert_refused(server, "note", "n")
        run = server.post("/runs", {"input": {"amount": 1, "approved": True}}).json
        self.assertEqual(run["status"], "completed")
        self.assertEqual(self.state({"amount": 1, "approved": True, "note": "n"})["note"], "n")

    def test_the_chat_route_needs_messages_among_them(self):
        server = self.serve(self.pipeline("""
            state: {messages: {type: list, default: [], reducer: append}}
            input: []
            entry: a
            nodes: {a: {set: {}}}
        """))
        for more in ({}, {"session": "s"}, {"stream": True}):
            reply = server.chat("Hi", **more)
            self.assertEqual(reply.status, 400)
            self.assertIn('may not set the field "messages"', reply.json["error"]["message"])

    def test_a_wrong_list_is_refused_with_the_file(self):
        for listed, problem in (("[amount, nite]", 'did you mean "note"'),
                                ("[note]", '"amount" has no default')):
            self.pipeline(STATE, DIRECT, f"input: {listed}")
            self.refused(problem, "check", FILE)


class StoredRuns(serving.ServeTest):
    def test_a_signal_keeps_the_metadata_that_the_run_began_with(self):
        self.pipeline(STATE, DIRECT)
        self.run_file({"amount": 1}, "--id", "old", "--meta", "tenant=acme", status=3)
        server = self.serve(FILE, "--meta", "tenant=other", "--meta", "region=eu")
        self.assertEqual(server.post("/runs/old/signal", {"approved": True}).json["metadata"],
                         {"tenant": "acme"})
        self.assertEqual(server.post("/runs", {"input": {"amount": 1}}).json["metadata"],
                         {"tenant": "other", "region": "eu"})

    def test_a_restarted_server_continues_no_more_than_max_runs_at_once(self):
        gate = serving.Gate()
        model = self.model(gate)
        first = self.serve_text(serving.ASKING)
        for run in "abc":
            first.post("/runs?wait=false", {"run_id": run})
        support.wait_until(lambda: len(model.requests) == 3)
        first.kill()
        second = self.serve(FILE, "--max-runs", 2)
        support.wait_until(lambda: len(model.requests) == 5)
        self.assertIn("continuing 2 runs", second.log)
        self.assertEqual(second.post("/runs").status, 429)
        gate.open()
        self.assertEqual([second.ended(run)["status"] for run in "abc"], ["completed"] * 3)
