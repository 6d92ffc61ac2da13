"""Joining and rejoining a run's stream, and resuming a run over HTTP."""
import hashlib
import json
import os
from collections import Counter

import indexes
import servers
import serving
import support
from serving import ASKING, EVENTS, PAUSING

SECRET = "marker-7f3a"
# Every kind of step: an agent whose tools overlap, instances, branches, a subgraph and a wait.
BUSY = """
    name: busy
    state:
      text: {type: string, default: hi}
      items: {type: list, default: [1, 2, 3]}
      done: {type: list, default: [], reducer: append}
      messages: {type: list, default: [], reducer: append}
      ok: {type: bool, default: false}
    output: [ok]
    models:
      m:
        replies:
          - when: {turn: 1}
            tool_calls: [{name: echo, arguments: {x: marker-7f3a}}, {name: broken, arguments: {}}]
          - marker-7f3a
    tools:
      echo: {description: d, command: [cat], parallel: true,
             parameters: {type: object, properties: {x: {type: string}}}}
      broken: {description: d, command: [sh, -c, "echo marker-7f3a >&2; exit 1"], parallel: true}
    graphs:
      each:
        state: {item: {type: any, default: 0}, out: {type: any, default: 0}}
        entry: one
        nodes:
          one: {tool: {name: echo, arguments: {x: marker-7f3a}, into: out}, next: two}
          two: {set: {out: "{{ item }}"}}
    entry: help
    nodes:
      help: {agent: {model: m, user: "{{ text }}", tools: [echo, broken], messages_into: messages},
             next: all}
      all:
        fan_out: {graph: each, items_field: items, item_field: item, collect_field: out,
                  target_field: done}
        next: both
      both: {branches: {left: {graph: each}, right: {graph: each}}, next: inner}
      inner: {subgraph: {graph: each}, next: review}
      review: {suspend: {signal_id: go, accept: [ok]}, next: after}
      after: {set: {text: after}}
"""


def read_with_ids(lines):
    """Gives (id, name, data) as each arrives."""
    fields = {}
    for line in lines:
        field, _, value = line.decode().rstrip("\n").partition(": ")
        fields[field] = value
        if field == "data":
            yield fields.get("id"), fields["event"], json.loads(value)
            fields = {}


def events_of(reply):
    return list(read_with_ids(reply.body.splitlines()))


def tally(events):
    """The events in any order. A result is known by its status."""
    return sorted((name, data["status"] if name == "result" else json.dumps(data, sort_keys=True))
                  for _, name, data in events if name != "token")


def outline(events):
    return [(name, data.get("node", data.get("status"))) for _, name, data in events]


def read_until(events, wanted):
    seen = [next(events)]
    while outline(seen[-1:]) != [wanted]:
        seen.append(next(events))
    return seen


class Streams(serving.ServeTest):
    maxDiff = None

    def join(self, server, last=None):
        response = server.send("GET", "/runs/r/events", None,
                               {"Last-Event-ID": last} if last else {}).getresponse()
        self.assertEqual(response.status, 200)
        return read_with_ids(response)

    def test_every_id_gives_the_rest_on_another_server(self):
        server = self.serve_text(BUSY)
        other = self.serve()
        reply = server.post("/runs", {"run_id": "r", "input": {"text": SECRET}}, EVENTS)
        live = events_of(reply)
        self.assertEqual(outline(live)[-2:],
                         [("node_suspended", "review"), ("result", "suspended")])
        self.assertEqual(Counter((name, data["tool"], "error" in data) for _, name, data in live
                                 if "tool" in data),
                         {("tool_started", "echo", False): 7, ("tool_completed", "echo", False): 7,
                          ("tool_started", "broken", False): 1,
                          ("tool_completed", "broken", True): 1})
        replayed = other.get("/runs/r/events")
        self.assertNotIn(SECRET.encode(), reply.body + replayed.body)
        for events in (live, events_of(replayed)):
            self.assertEqual(tally(events), tally(live))
            for count, (last, _, _) in enumerate(events[:-1], 1):
                self.assertEqual(tally(self.join(other, last)), tally(events[count:]), last)
            self.assertEqual(other.get("/runs/r/events", {"Last-Event-ID": events[-1][0]}).status,
                             204)
        signalled = events_of(server.post("/runs/r/signal", {"ok": True}, EVENTS))
        rest = [("node_started", "after"), ("node_completed", "after"), ("result", "completed")]
        self.assertEqual(outline(signalled[1:]), rest)
        for last in (live[-1][0], signalled[0][0]):
            self.assertEqual(outline(self.join(other, last)), rest)

    def test_a_client_that_will_rejoin_keeps_its_run(self):
        gate = serving.Gate()
        self.model(gate)
        server = self.serve_text(ASKING)
        first = server.send("POST", "/runs?on_disconnect=continue", {"run_id": "r"}, EVENTS)
        response = first.getresponse()
        last = read_until(read_with_ids(response), ("node_started", "ask"))[-1][0]
        response.close()
        first.close()
        support.wait_until(lambda: "POST /runs" in server.log)
        here, elsewhere = self.join(server, last), self.join(self.serve(), last)
        gate.open()
        rest = [("node_completed", "ask"), ("result", "completed")]
        self.assertEqual([event for event in outline(here) if event[0] != "token"], rest)
        self.assertEqual(outline(elsewhere), rest)

    def test_a_joiner_hears_tokens_as_they_come(self):
        self.stalling_model(serving.token("a"))
        os.mkfifo(self.folder / "gate")
        server = self.serve_text(
            ASKING.replace("set: {steps: [first]}", "tool: {name: wait, into: answer}")
            + "    tools: {wait: {description: d, command: [cat, gate]}}")
        server.post("/runs?wait=false", {"run_id": "r"})
        with open(self.folder / "gate", "w"):
            events = self.join(server)
        self.assertEqual(outline(read_until(events, ("token", "ask"))), [
            ("accepted", None), ("node_started", "first"), ("tool_started", "first"),
            ("tool_completed", "first"), ("node_completed", "first"), ("node_started", "ask"),
            ("token", "ask")])
        server.ask("DELETE", "/runs/r")
        self.assertEqual(outline(events), [("node_completed", "ask"), ("result", "failed")])

    def test_it_follows_a_run_of_another_process(self):
        gate = serving.Gate()
        model = self.model(gate)
        server = self.serve_text(ASKING)
        running = self.start("run", support.FILE, "--id", "r")
        support.wait_until(lambda: model.requests)
        events = self.join(server)
        read_until(events, ("node_completed", "first"))
        gate.open()
        self.assertEqual(outline(events), [("node_started", "ask"), ("node_completed", "ask"),
                                           ("result", "completed")])
        self.assertEqual(running.wait(support.PATIENCE_S), 0)

    def test_it_goes_on_after_a_crash(self):
        model = self.model(servers.HANG, "done")
        server = self.serve_text(ASKING)
        events = read_with_ids(server.send("POST", "/runs", {"run_id": "r"}, EVENTS).getresponse())
        last = read_until(events, ("node_started", "ask"))[-1][0]
        support.wait_until(lambda: model.requests)
        server.kill()
        self.assertEqual([event for event in outline(self.join(self.serve(), last))
                          if event[0] != "token"],
                         [("accepted", None), ("node_started", "ask"), ("node_completed", "ask"),
                          ("result", "completed")])

    def test_an_approver_may_go(self):
        gate = serving.Gate()
        model = self.model(gate)
        server = self.serve_text(ASKING.replace("{set: {steps: [first]},", "{suspend: {},"))
        server.post("/runs", {"run_id": "r"})
        approver = server.send("POST", "/runs/r/signal", {}, EVENTS)
        support.wait_until(lambda: model.requests)
        approver.close()
        support.wait_until(lambda: "/signal" in server.log)
        gate.open()
        self.assertEqual(server.ended("r")["status"], "completed")

    def test_a_server_that_stops_ends_the_stream_without_a_result(self):
        model = self.model(servers.HANG)
        server = self.serve_text(ASKING, "--shutdown-timeout", 0)
        server.post("/runs?wait=false", {"run_id": "r"})
        support.wait_until(lambda: model.requests)
        events = self.join(server)
        server.stop()
        self.assertNotIn("result", [name for _, name, _ in events])

    def test_refusals(self):
        (self.folder / "tokens.yaml").write_text(json.dumps([
            {"name": name, "token_sha256": hashlib.sha256(name.encode()).hexdigest(),
             "metadata": {"tenant": name}} for name in "ab"]))
        server = self.serve_text(PAUSING, "--tokens", "tokens.yaml")
        server.headers = {"Authorization": "Bearer a"}
        run, other = (events_of(server.post("/runs", {}, EVENTS)) for _ in range(2))
        path = f"/runs/{run[0][2]['run_id']}"
        for last in ("7", "x", f"{run[0][0]}.", f"{run[0][0]}.2-x.1-x", other[1][0]):
            self.assert_error(server.get(f"{path}/events", {"Last-Event-ID": last}), 400,
                              "invalid_request", "Last-Event-ID")
        self.assert_error(server.post("/runs?on_disconnect=stay"), 400, "invalid_request")
        server.headers = {"Authorization": "Bearer b"}
        self.assert_error(server.get(f"{path}/events"), 404, "not_found")
        self.assert_error(server.post(f"{path}/resume"), 404, "not_found")


class StreamsOnPostgres(indexes.OnPostgres, serving.ServeTest):
    join = Streams.join
    test_every_id = Streams.test_every_id_gives_the_rest_on_another_server
    test_another_process = Streams.test_it_follows_a_run_of_another_process
    test_a_crash = Streams.test_it_goes_on_after_a_crash


class Resuming(serving.ServeTest):
    def test_a_failed_run_goes_on_from_its_step(self):
        self.model(servers.failure(503), "done")
        server = self.serve_text(ASKING)
        failed = events_of(server.post("/runs", {"run_id": "r"}, EVENTS))
        self.assertEqual(tally(events_of(server.get("/runs/r/events"))), tally(failed))
        self.assert_error(server.post("/runs/r/resume", {"input": {}}), 400, "invalid_request")
        resumed = events_of(server.post("/runs/r/resume", None, EVENTS))
        self.assertEqual(resumed[-1][2]["state"], {"answer": "done", "steps": ["first"]})
        rejoined = server.get("/runs/r/events", {"Last-Event-ID": failed[-1][0]})
        self.assertEqual(tally(events_of(rejoined)), tally(resumed))
        self.assert_error(server.post("/runs/r/resume"), 409, "conflict", "already completed")

    def test_a_live_run_is_refused_and_a_cancelled_one_goes_on(self):
        model = self.model(servers.HANG, "done")
        server = self.serve_text(ASKING)
        server.post("/runs?wait=false", {"run_id": "r"})
        support.wait_until(lambda: model.requests)
        self.assertEqual(server.post("/runs/r/resume").status, 409)
        server.ask("DELETE", "/runs/r")
        self.assertEqual(server.post("/runs/r/resume").json["state"]["answer"], "done")

    def test_it_never_passes_a_wait(self):
        server = self.serve_text(PAUSING)
        server.post("/runs", {"run_id": "r"})
        self.assert_error(server.post("/runs/r/resume"), 409, "conflict", "/signal")
        server.ask("DELETE", "/runs/r")
        reply = server.post("/runs/r/resume")
        self.assertEqual((reply.status, reply.json["status"]), (202, "suspended"))

    def test_a_batchs_row_keeps_to_the_batchs_budget(self):
        model = self.model(servers.failure(400), "done")
        server = self.serve_text(ASKING.replace("retry:", "price: {input: 1, output: 1}, retry:"))
        self.write("rows.jsonl", '{"text": "hi"}\n')
        batch = ("batch", support.FILE, "rows.jsonl", "--output", "out.jsonl", "--budget")
        for amount in ("1", "0.0000001"):
            self.oa(*batch, amount, status=1)
        run = server.get("/runs?status=failed").json["runs"][0]["run_id"]
        self.assertEqual(server.post(f"/runs/{run}/resume").json["error"]["category"],
                         "budget_exceeded")
        self.assertEqual(len(model.requests), 1)

    def test_an_evaluations_run_is_refused(self):
        self.model(servers.failure(400))
        server = self.serve_text(ASKING + "    checks: {said: answer == 'done'}\n")
        (self.folder / "cases.jsonl").write_text('{"text": "hi"}\n')
        self.start("eval", support.FILE, "cases.jsonl").wait(support.PATIENCE_S)
        run = server.get("/runs?status=failed").json["runs"][0]["run_id"]
        self.assert_error(server.post(f"/runs/{run}/resume"), 409, "checkpoint_record_invalid",
                          "evaluation")
