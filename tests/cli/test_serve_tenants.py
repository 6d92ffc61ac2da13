"""`--tokens`: what each token may see and do, its limits, and reading the file again."""
import hashlib
import json
import signal
import time

import servers
import serving
import support
from serving import ASKING, CHAT, COMPLETIONS, ECHO, EVENTS, PAUSING

DAY_S = 86400
ALL = ["run", "read", "approve"]
PRICED = ASKING.replace("model: m, base_url", "price: {input: 1000, output: 1000}, "
                        "config: {max_tokens: 1}, model: m, base_url")


def entry(name, **more):
    """Its secret is what bearer() sends."""
    return {"name": name, "token_sha256": hashlib.sha256(f"key-{name}".encode()).hexdigest(),
            **more}


def tenant(name, **more):
    return entry(name, **{"metadata": {"tenant": name}, "can": ALL, **more})


def bearer(name, **more):
    return {"Authorization": f"Bearer key-{name}", **more}


class TokenTest(serving.ServeTest):
    def write_tokens(self, *entries):
        (self.folder / "tokens.yaml").write_text(json.dumps(entries))

    def serve_for(self, text, *entries, words=()):
        self.write_tokens(*entries)
        file = self.pipeline(text) if isinstance(text, str) else text
        return self.serve(file, "--tokens", "tokens.yaml", *words)


class Tenants(TokenTest):
    def test_a_tokens_metadata_cannot_be_replaced(self):
        server = self.serve_for(ECHO, tenant("a"), words=("--meta", "tenant=x", "--meta", "r=eu"))
        run = server.post("/runs", {"metadata": {"tenant": "b", "n": 1}}, bearer("a")).json
        self.assertEqual(run["metadata"], {"tenant": "a", "n": 1, "r": "eu"})

    def test_anothers_run_is_answered_as_an_unknown_one_is(self):
        server = self.serve_for(PAUSING, tenant("a"), tenant("b"), entry("ops"))

        def probe(run):
            replies = [server.ask(method, path % run, {"ok": True}, bearer("b", **headers))
                       for method, path, headers in (
                           ("GET", "/runs/%s", {}), ("DELETE", "/runs/%s", {}),
                           ("POST", "/runs/%s/signal", {}), ("POST", "/runs/%s/signal", EVENTS),
                           ("POST", "/runs/%s/signal?wait=false", {}),
                           ("POST", "/runs/%s/signals", {}), ("POST", "/runs/%s/resume", {}),
                           ("GET", "/runs/%s/events", {}), ("GET", "/runs?cursor=%s", {}))]
            return [(reply.status, reply.body.replace(run.encode(), b"ID"), reply.headers.keys())
                    for reply in replies]

        run = server.post("/runs", {}, bearer("a")).json["run_id"]
        unknown = probe("0" * len(run))
        self.assertEqual([status for status, _, _ in unknown], [404] * 8 + [400])
        self.assertEqual(probe(run), unknown)
        for query in ("", "?status=suspended", "?where=tenant=a"):
            self.assertEqual(server.get(f"/runs{query}", bearer("b")).json["runs"], [])
            for name in ("a", "ops"):
                listed = server.get(f"/runs{query}", bearer(name)).json["runs"]
                self.assertEqual([(one["run_id"], one["status"]) for one in listed],
                                 [(run, "suspended")])
        self.assertEqual(server.post(f"/runs/{run}/signal", {}, bearer("a")).status, 200)

    def test_each_tenant_has_its_own_chosen_ids(self):
        server = self.serve_for(ECHO, tenant("a"), tenant("b"))
        ids = {}
        for name in "ab":
            body = {"run_id": "r", "input": {"x": name}}
            ids[name] = server.post("/runs", body, bearer(name)).json["run_id"]
            for again in ("r", ids[name]):
                self.assertEqual(server.post("/runs", {"run_id": again}, bearer(name)).status, 409)
        self.assertEqual(server.post("/runs", {"run_id": ids["a"]}, bearer("b")).status, 200)
        for name in "ab":
            for run in ("r", ids[name]):
                self.assertEqual(server.get(f"/runs/{run}", bearer(name)).json["state"],
                                 {"y": name})

    def test_sessions_with_one_id_are_apart(self):
        model = self.model("done")
        server = self.serve_for(CHAT, tenant("a"), tenant("b"))
        for name in "aba":
            body = {"messages": [serving.user(f"marker-{name}")], "metadata": {"tenant": "a"}}
            server.post(COMPLETIONS, body, bearer(name, **{"X-Session-Id": "s"}))
        said = [[message["content"] for message in body["messages"] if message["role"] == "user"]
                for body in model.bodies]
        self.assertEqual(said, [["marker-a"], ["marker-b"], ["marker-a", "marker-a"]])

    def test_a_number_is_the_same_tenant_as_its_text(self):
        server = self.serve_for(ECHO, entry("a", metadata={"tenant": 40}))
        self.run_file({}, "--id", "by-hand", "--meta", "tenant=40")
        self.run_file({}, "--id", "nobodys")
        own = server.post("/runs", {}, bearer("a")).json["run_id"]
        self.assertEqual([run["run_id"] for run in server.get("/runs", bearer("a")).json["runs"]],
                         [own, "by-hand"])
        self.assertEqual(server.get("/runs/nobodys", bearer("a")).status, 404)

    def test_rights(self):
        self.env.update(OA_SERVE_TOKEN="key-root", SCRAPER="key-none")
        server = self.serve_for(PAUSING, *(entry(right, can=[right]) for right in ALL),
                                entry("plain"), {"name": "none", "token_env": "SCRAPER", "can": []})
        routes = {"run": [("POST", "/runs"), ("DELETE", "/runs/r"), ("POST", COMPLETIONS)],
                  "read": [("GET", "/runs"), ("GET", "/runs/r")],
                  "approve": [("POST", "/runs/r/signal")]}
        holders = {"plain": ["run", "read"], "root": ALL, "none": [],
                   **{right: [right] for right in ALL}}
        for name, rights in holders.items():
            self.assertEqual(server.get("/metrics", bearer(name)).status, 200)
            for right, method, path in ((r, *route) for r in ALL for route in routes[r]):
                reply = server.ask(method, path, {}, bearer(name))
                self.assertEqual(reply.status == 403, right not in rights, (name, method, path))
                self.assertNotEqual(reply.status, 401)
        for headers in ({}, bearer("other"), {"Authorization": "Bearer "}):
            self.assert_error(server.get("/metrics", headers), 401, "unauthorized")

    def test_a_tenant_cannot_read_the_totals_of_all(self):
        server = self.serve_for(PAUSING, tenant("a", can=ALL))
        self.assert_error(server.get("/metrics", bearer("a")), 403, "forbidden", "without metadata")


class Limits(TokenTest):
    def test_max_runs_holds_up_one_token_only(self):
        gate = serving.Gate()
        self.model(gate)
        server = self.serve_for(ASKING, tenant("a", max_runs=2), tenant("b"))
        runs = [server.post("/runs?wait=false", {}, bearer(name)) for name in "aab"]
        self.assertEqual([run.status for run in runs], [202] * 3)
        self.assert_error(server.post("/runs", {}, bearer("a")), 429, "overloaded", "max_runs")
        gate.open()
        support.wait_until(lambda: server.post("/runs", {}, bearer("a")).status == 200)

    def test_max_runs_also_bounds_open_requests(self):
        gate = serving.Gate()
        self.model(gate)
        server = self.serve_for(ASKING, tenant("a", max_runs=1), tenant("b"))
        server.post("/runs?wait=false", {"run_id": "r"}, bearer("a"))
        streams = [server.send("GET", "/runs/r/events", None, bearer("a")).getresponse()
                   for _ in range(34)]
        self.assertEqual({stream.status for stream in streams}, {200})
        self.assert_error(server.get("/runs", bearer("a")), 429, "overloaded", "requests are open")
        self.assertEqual(server.get("/runs", bearer("b")).status, 200)
        gate.open()
        support.wait_until(lambda: server.get("/runs", bearer("a")).status == 200)

    def test_a_days_budget_outlasts_a_restart(self):
        left_s = DAY_S - time.time() % DAY_S
        if left_s < support.PATIENCE_S:  # midnight UTC would renew the budget
            time.sleep(left_s + 1)
        model = self.model("done")
        entries = tenant("a", budget_per_day=0.1), tenant("b", budget_per_day=0.1)
        server = self.serve_for(PRICED, *entries)
        replies = [server.post("/runs", {}, bearer("a")) for _ in range(12)]
        paid = [reply.json["usage"]["cost"] for reply in replies if reply.status == 200]
        self.assertEqual(len(model.requests), len(paid))
        self.assertTrue(0.05 < sum(paid) <= 0.1, paid)
        server.stop()
        server = self.serve_for(PRICED, *entries)
        # A new process has yet to learn what a call costs, so its first estimate may be too low.
        refused = [server.post("/runs", {}, bearer("a")) for _ in range(2)][-1]
        self.assert_error(refused, 429, "budget_exceeded")
        self.assertEqual(refused.headers["X-Should-Retry"], "false")
        self.assertLessEqual(len(model.requests), len(paid) + 1)
        self.assertEqual(server.post("/runs", {}, bearer("b")).status, 200)

    def test_a_run_that_is_taken_over_draws_on_its_tokens_budget(self):
        model = self.model(servers.HANG, "done")
        server = self.serve_for(PRICED, tenant("a", budget_per_day=1))
        run = server.post("/runs?wait=false", {}, bearer("a")).json["run_id"]
        support.wait_until(lambda: model.requests)
        server.kill()
        server = self.serve_for(PRICED, tenant("a", budget_per_day=0))
        server.headers = bearer("a")
        self.assertEqual(server.ended(run)["error"]["category"], "budget_exceeded")
        self.assert_error(server.post("/runs"), 429, "budget_exceeded", "midnight")


class TheFile(TokenTest):
    def test_sighup_reads_it_again_unless_it_is_broken(self):
        server = self.serve_for(ECHO, tenant("a"))

        def statuses_after_hangup(word):
            server.process.send_signal(signal.SIGHUP)
            support.wait_until(lambda: word in server.log)
            return [server.post("/runs", {}, bearer(name)).status for name in "ab"]

        self.write_tokens(tenant("b"))
        self.assertEqual(statuses_after_hangup("read 1 token from"), [401, 200])
        self.write_tokens(tenant("a"), {"name": "b"})
        self.assertEqual(statuses_after_hangup("stay as they were: tokens.yaml: token 2 (b)"),
                         [401, 200])

    def test_as_an_editor_saves_it(self):
        self.env["A"] = "key-a"
        text = "# ours\r\n- name: a\r\n  token_env: A\r\n  metadata:\r\n    tenant: Zoë\r\n"
        (self.folder / "tokens.yaml").write_text(text, "utf-8-sig", newline="")
        server = self.serve(self.pipeline(ECHO), "--tokens", "tokens.yaml")
        self.assertEqual(server.post("/runs", {}, bearer("a")).json["metadata"], {"tenant": "Zoë"})

    def test_each_mistake_is_named(self):
        self.model("done")
        self.pipeline(ASKING)
        self.env["EMPTY"] = ""
        words = "serve", support.FILE, "--port", 0, "--tokens", "tokens.yaml"
        self.refused("cannot read tokens.yaml", *words)
        for message, *entries in (
                ('key "token"', {"name": "a", "token": "secret"}),
                ("names no variable", {"name": "a", "token_env": "secret"}),
                ("EMPTY is empty", {"name": "a", "token_env": "EMPTY"}),
                ("64 hexadecimal", {"name": "a", "token_sha256": "secret"}),
                ('"metadata" has no value', entry("a", metadata=None)),
                ("reserved", entry("a", metadata={"openarmature.x": 1})),
                ("only run, read and approve", entry("a", can=["write"])),
                ("max_runs", entry("a", max_runs=0)),
                ("must be a number", entry("a", budget_per_day="5")),
                ("has no price", entry("a", budget_per_day=5)),
                ("same name as token 1", entry("a"), {**entry("b"), "name": "a"}),
                ("same secret as token 1", entry("a"), {**entry("a"), "name": "b"}),
                ('apart by "org"', *(entry(name, metadata={"org": name}) for name in "ab")),
                ('apart by "user"', tenant("a"), entry("b", metadata={"tenant": "a", "user": 1}))):
            with self.subTest(message):
                self.write_tokens(*entries)
                failure = self.oa(*words, status=2).err
                self.assertIn(message, failure)
                self.assertNotRegex(failure, 'secret(?! as)')

    def test_a_node_may_not_set_what_says_whose_a_run_is(self):
        tagging = ECHO.replace("{a: {", '{a: {metadata: {KEY: "{{ x }}"}, ')
        self.write_tokens(tenant("a"))
        refused = self.oa("serve", self.pipeline(tagging.replace("KEY", "tenant")), "--port", 0,
                          "--tokens", "tokens.yaml", status=2)
        self.assertIn('a node sets the metadata "tenant"', refused.err)
        server = self.serve_for(tagging.replace("KEY", "account"), tenant("a"))
        self.assertEqual(server.post("/runs", {"input": {"x": "b"}}, bearer("a")).json["metadata"],
                         {"tenant": "a", "account": "b"})

    def test_keys_that_isolate_by_lists_may_tell_tokens_apart(self):
        server = self.serve_for(ECHO + "    isolate_by: [org]", entry("ops"),
                                *(entry(name, metadata={"org": name, "plan": 1}) for name in "ab"))
        self.assertEqual(server.post("/runs", {}, bearer("a")).status, 200)
