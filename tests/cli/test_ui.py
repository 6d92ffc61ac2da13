"""The routes of `oa ui`. tests/browser/ tests its page."""
import http.client
import json
import re
import shutil
import sqlite3
import time
from contextlib import closing

import batches
import servers
import serving
import support
import vendors

LOOP = """
    name: loop
    state:
      n: {type: int, default: 0}
      log: {type: list, default: [], reducer: append}
      items: {type: list, default: [1, 2, 3]}
      out: {type: list, default: []}
    models: {m: {model: m, replies: [{when: {contains: "item 2."}, error: {status: 400}}, ok]}}
    graphs:
      one:
        state: {i: {type: int, default: 0}, reply: {type: string, default: ""}}
        entry: ask
        nodes: {ask: {llm: {model: m, user: "item {{ i }}.", into: reply}}}
    entry: count
    nodes:
      count:
        set: {n: "{{ n + 1 }}", log: ["{{ n }}"]}
        next: [{if: n < 3, to: count}, {to: each}]
      each:
        fan_out: {graph: one, items_field: items, item_field: i, collect_field: reply,
                  target_field: out, error_policy: collect}
"""


class UiTest(support.CliTest):
    def ui(self, *words):
        self.process = self.start("ui", "--port", 0, *words)
        printed = re.fullmatch(r"http://127\.0\.0\.1:(\d+)/#token=([0-9a-f]{32})\n",
                               self.process.stdout.readline())
        self.port, self.token = int(printed[1]), printed[2]
        self.addCleanup(self.stop, self.process)

    def stop(self, process):
        process.terminate()
        self.assertNotIn("GET", self.finish(process, 143).err)

    def ask(self, path, body=None, status=200, method=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, support.PATIENCE_S)
        self.addCleanup(connection.close)
        connection.request(method or ("GET" if body is None else "POST"), path,
                           None if body is None else json.dumps(body),
                           {**serving.JSON, "Authorization": f"Bearer {self.token}", **headers})
        reply = serving.Reply(connection.getresponse())
        self.assertEqual(reply.status, status, reply.body)
        return reply

    def get(self, path):
        return self.ask("/api" + path).json

    def ids(self, query):
        return [run["run_id"] for run in self.get("/runs?" + query)["runs"]]


class Guards(UiTest):
    def test_needs_its_token_its_host_and_its_origin(self):
        self.ui(self.pipeline(serving.ECHO))
        for path in ["/api/runs", "/api/pipelines", "/api/sessions", "/api/batches",
                     "/api/evaluations", "/api/runs/a/spans", "/runs"]:
            self.ask(path, status=401, Authorization="Bearer wrong")
        self.ask("/runs", {}, 401, Authorization="")
        self.ask("/api/runs", status=403, Host="other.test")
        self.ask("/", status=403, Host="other.test")
        self.ask("/runs", {}, 403, Origin=f"http://127.0.0.1:{self.port + 1}")
        self.ask("/api/runs", status=403, Origin="null")
        self.assertEqual(self.ids(""), [])
        self.ask("/runs", {}, Origin=f"http://127.0.0.1:{self.port}")

    def test_serves_its_files_under_a_policy(self):
        self.ui(self.pipeline(serving.ECHO))
        page = self.ask("/", Authorization="")
        self.assertEqual(page.body, (support.ROOT / "web/index.html").read_bytes())
        self.assertRegex(page.headers["Content-Security-Policy"], "^default-src 'none'; ")
        self.assertNotRegex(page.headers["Content-Security-Policy"], r"unsafe|\*|data:|http")
        self.assertIn("text/javascript", self.ask("/web/views/runs.js").headers["Content-Type"])
        self.ask("/web/nothing", status=404)

    def test_only_reads_without_a_file(self):
        self.pipeline(serving.PAUSING)
        self.run_file({}, "--id", "a", status=3)
        self.ui()
        waits = self.get("/runs/a/waits")["waits"]["items"]
        self.assertEqual([list(wait["schema"]["properties"]) for wait in waits], [["ok"]])
        self.ask("/runs", {}, 400)
        self.ask("/runs/a/signal", {"ok": True}, 404)
        self.ask("/api/runs/a/fork", {"from": "review"}, 404)
        self.ask("/runs/a/signals", {"go": {"ok": True}}, 404)
        self.ask("/runs/a/resume", {}, 404)
        self.ask("/runs/a", status=404, method="DELETE")
        self.assertEqual(self.get("/runs/a/summary")["status"], "suspended")

    def test_leaves_a_store_of_the_first_release_as_it_is(self):
        path = self.folder / "old.db"
        with closing(sqlite3.connect(path)) as store:
            store.executescript((support.ROOT / "tests/cli/stores/1.0.0/store.sql").read_text())
        before = path.read_bytes()
        self.refused("`oa runs` upgrades it", "ui", "--port", 0, "--store", path)
        self.assertEqual(path.read_bytes(), before)
        listed = self.oa("runs", "--json", "--store", path).lines
        self.ui("--store", path)
        self.assertCountEqual(self.ids(""), [run["run_id"] for run in listed])

    def test_refuses_what_it_cannot_serve(self):
        self.refused("this folder has no store yet", "ui")
        self.pipeline(serving.ECHO)
        self.refused("--port must be", "ui", support.FILE, "--port", "65536")
        self.refused("needs a store", "ui", support.FILE, "--store", "none")
        self.refused('both have the name "echo"', "ui", support.FILE, support.FILE)


class Runs(UiTest):
    def test_filters_and_pages(self):
        self.pipeline(serving.PAUSING)
        self.run_file({}, "--id", "early", "--meta", "tenant=acme", status=3)
        between = time.time()
        self.ui(self.pipeline(serving.ECHO))
        for i in range(51):
            self.ask("/runs", {"run_id": f"r{i}"})
        first = self.get("/runs")
        self.assertEqual([len(first["runs"]), first["cursor"]], [50, "r1"])
        self.assertEqual(self.ids("cursor=r1"), ["r0", "early"])
        for query in ["graph=pausing", "status=suspended", "where=tenant=acme", f"until={between}"]:
            self.assertEqual(self.ids(query), ["early"])
        self.assertEqual(self.ids(f"since={between}&cursor=r1"), ["r0"])
        self.assertEqual(self.ids("graph=echo&where=tenant=acme"), [])
        self.ask("/api/runs?since=soon", status=400)
        self.ask("/api/runs/nothing", status=404)

    def test_shows_the_path_and_forks(self):
        self.ui(self.pipeline(LOOP))
        self.ask("/runs", {"run_id": "a", "metadata": {"tenant": "acme"}})
        path = self.get("/runs/a")["path"]
        self.assertEqual(path[""]["edges"], {"count": {"count": 2, "each": 1}})
        self.assertEqual({name: [node["count"], node["status"]] for graph in path.values()
                          for name, node in graph["nodes"].items()},
                         {"count": [3, "completed"], "each": [1, "completed"],
                          "ask": [3, "failed"]})
        self.assertNotIn("edges", path["each"])
        failed = self.get("/runs/a?node=each&status=failed")["steps"]
        self.assertEqual([step["place"][0]["index"] for step in failed["items"]], [1])
        self.assertEqual(self.get("/runs/a?offset=7")["steps"]["items"][0]["position"], 7)

        before = self.get("/runs/a/fork?from=count")["state"]
        self.assertEqual([before["n"], before["log"]], [2, [0, 1]])
        fork = self.ask("/api/runs/a/fork", {"from": "count", "set": {"items": [5]}}).json
        self.assertEqual([fork["forked_from"], fork["metadata"]], ["a", {"tenant": "acme"}])
        self.assertEqual(self.get("/runs/" + fork["run_id"])["steps"]["items"][0]["writes"],
                         before | {"items": [5]})
        self.ask("/api/runs/a/fork?from=nowhere", status=404)
        self.ask("/api/runs/a/fork", {}, 400)

    def test_continues_an_expired_wait_only_when_asked(self):
        self.pipeline(serving.PAUSING.replace("accept: [ok]", "accept: [ok], expires_s: 0.001"))
        self.run_file({}, "--id", "a", status=3)
        self.ui(support.FILE)
        support.wait_until(lambda: self.get("/runs/a/waits")["waits"]["items"][0]["has_expired"])
        self.assertEqual(self.ask("/runs/a/resume", {}).json["status"], "completed")

    def test_shows_the_call_that_asked_for_a_parallel_tool(self):
        shutil.copytree(support.ROOT / "examples/support_desk", self.folder, dirs_exist_ok=True)
        self.oa("run", "pipeline.yaml", "--id", "a", "--meta", "tenant=acme",
                "--input", '{"request": "broken"}', status=3)
        self.ui()
        [wait] = self.get("/runs/a/waits")["waits"]["items"]
        self.assertEqual([call["arguments"]["order"]
                          for call in wait["call"]["reply"]["message"]["tool_calls"]], [1042, 1043])

    def test_does_not_show_a_sub_agents_call_for_an_approval(self):
        self.pipeline("""
            state: {reply: {type: string, default: ""}}
            models:
              m:
                model: m
                replies:
                  - when: {contains: Pay}
                    tool_calls: [{name: helper, arguments: {}}, {name: pay, arguments: {}}]
                  - Helped
            tools:
              helper: {description: Helps., graph: help}
              pay: {description: Pays., command: [cat], approval: true}
            graphs:
              help:
                state: {said: {type: string, default: ""}}
                entry: ask
                nodes: {ask: {llm: {model: m, user: Help, into: said}}}
            entry: act
            nodes: {act: {agent: {model: m, user: Pay, tools: [helper, pay], into: reply}}}
        """)
        self.run_file({}, "--id", "a", status=3)
        self.ui()
        [wait] = self.get("/runs/a/waits")["waits"]["items"]
        self.assertEqual(wait["call"]["request"]["messages"][0]["content"], "Pay")

    def test_lists_a_killed_run_as_interrupted(self):
        self.env["URL"] = self.enterContext(servers.ModelServer(servers.HANG)).url
        self.ui(self.pipeline("""
            state: {reply: {type: string, default: ""}}
            models: {m: {model: m, base_url: "${URL}"}}
            entry: ask
            nodes: {ask: {llm: {model: m, user: Hello, into: reply}}}
        """))

        def standings():
            return [run["standing"] for run in self.get("/runs")["runs"]]

        running = self.start("run", support.FILE, "--input", "{}")
        support.wait_until(lambda: standings() == ["running"])
        running.kill()
        running.communicate()
        self.assertEqual(standings(), ["interrupted"])

    def test_keeps_tenants_sessions_apart(self):
        self.ui(self.pipeline(serving.PAUSING.replace("suspend: {signal_id: go, accept: [ok]}",
                                                      "set: {steps: ['{{ meta.tenant }}']}")
                              .replace("append}", "append, session: true}")))
        for tenant in ["acme", "globex"]:
            self.ask("/runs", {"session_id": "ada", "metadata": {"tenant": tenant}})
        [found] = self.get("/sessions?where=tenant=globex")["sessions"]["items"]
        self.assertEqual(self.get("/session?key=" + found["key"])["state"],
                         {"steps": ["globex", "after"]})
        self.ask("/api/session?key=ada", status=400)
        self.ask("/api/session?key=bob", status=404)


class Tables(UiTest):
    def test_a_batch_s_spending_includes_its_erased_rows(self):
        model = self.enterContext(servers.ModelServer("A", servers.failure(400), "B"))
        self.env["URL"] = model.url
        self.pipeline(batches.ASKING.replace("MORE", batches.PRICE))
        self.write("rows.csv", "text\na\nb\n")
        self.oa("batch", support.FILE, "rows.csv", "--output", "out.jsonl", "--concurrency", 1,
                status=1)
        erased, failed = (json.loads(line)["run_id"]
                          for line in (self.folder / "out.jsonl").read_text().splitlines())
        self.oa("erase", "--run", erased)
        self.oa("resume", support.FILE, failed)
        self.ui()
        [entry] = self.get("/batches")["batches"]["items"]
        self.assertAlmostEqual(self.get(f"/batches/{entry['id']}")["spent"], 2)

    def test_counts_a_batch_as_it_stands(self):
        self.pipeline("""
            state: {i: int, reply: {type: string, default: ""}}
            models: {m: {model: m, replies: [{when: {contains: bad 2}, error: {status: 400}}, ok]}}
            entry: ask
            nodes: {ask: {llm: {model: m, user: "bad {{ i }}", into: reply}}}
        """)
        self.write("rows.csv", "i\n1\n2\n3\nfour\n")
        batch = ["batch", support.FILE, "rows.csv", "--output", "out.csv"]

        def counts():
            shown = self.get(f"/batches/{entry['id']}")
            return [shown[key] for key in ["completed", "failed", "invalid", "pending", "live"]]

        self.start(*batch, "--limit", 1).communicate()
        self.ui()
        [entry] = self.get("/batches")["batches"]["items"]
        self.assertEqual([entry["rows"], counts()], [4, [1, 0, 0, 3, False]])
        self.oa(*batch, status=1)
        self.assertEqual(counts(), [2, 2, 1, 0, False])
        self.oa(*batch, "--rerun-from", "ask", status=1)
        self.assertEqual(counts(), [2, 2, 1, 0, False])
        shown = self.get(f"/batches/{entry['id']}?category=provider_invalid_request")
        [run] = shown["runs"]["items"]
        self.assertEqual([run["row"], run["run_id"]],
                         [2, shown["failures"]["provider_invalid_request"]["run_id"]])
        self.ask("/api/batches/nothing", status=404)

        path = f"/batches/{entry['id']}"
        self.assertEqual(self.get(path + "?max_runs=3"), self.get(path))
        first = self.get(path + "?max_runs=2")
        self.assertEqual([first["is_partial"], first["rows"], first["runs"]["items"]],
                         [True, 4, self.get(path)["runs"]["items"][:2]])
        self.assertNotIn("completed", first)
        self.write("rows.csv", "i\n3\n2\n1\nfour\n")
        self.oa(*batch, "--allow-changes", status=1)
        self.assertEqual({run["row"]: run["run_id"][-1] for run in self.get(path)["runs"]["items"]},
                         {1: "3", 2: "2", 3: "1"})

    def test_a_row_that_is_with_a_vendor_is_no_approval(self):
        vendor = self.enterContext(vendors.OpenAI())
        vendor.is_slow = True
        self.env["URL"] = vendor.url
        self.pipeline("""
            state: {i: int, reply: {type: string, default: ""}}
            models: {m: {model: m, base_url: "${URL}"}}
            entry: ask
            nodes: {ask: {llm: {model: m, user: Hello, into: reply}}}
        """)
        self.write("rows.csv", "i\n1\n")
        self.oa("batch", support.FILE, "rows.csv", "--output", "out.csv", "--provider-batch",
                "--no-wait", status=3)
        self.ui(support.FILE)
        [run] = self.get("/runs")["runs"]
        path = "/batches/" + run["labels"]["batch"]
        views = [run, self.get(f"/runs/{run['run_id']}"),
                 self.get(f"/runs/{run['run_id']}/summary"), *self.get(path)["runs"]["items"]]
        self.assertEqual([view["standing"] for view in views], ["with_vendor"] * 4)
        self.assertEqual(self.ids("status=suspended"), [])
        shown = self.get(path + "?status=suspended")
        self.assertEqual([shown["with_vendor"], shown["suspended"], shown["runs"]["total"]],
                         [1, 0, 0])

    def test_a_row_that_is_answered_here_keeps_to_its_budget(self):
        self.env["URL"] = self.enterContext(servers.ModelServer("ok")).url
        self.pipeline("""
            state: {i: int, reply: {type: string, default: ""}}
            models: {m: {model: m, base_url: "${URL}", price: {input: 1000000, output: 1000000}}}
            entry: wait
            nodes:
              wait: {suspend: {}, next: ask}
              ask: {llm: {model: m, user: Hello, into: reply}}
        """)
        self.write("rows.csv", "i\n1\n")
        self.oa("batch", support.FILE, "rows.csv", "--output", "out.csv", "--budget", 0.5, status=3)
        self.ui(support.FILE)
        [row] = self.ids("")
        self.ask(f"/runs/{row}/signal?wait=false", {}, 202)
        support.wait_until(lambda: self.get(f"/runs/{row}")["status"] in ["completed", "failed"])
        self.assertEqual(self.get(f"/runs/{row}")["error"]["category"], "budget_exceeded")

    def test_gives_the_figures_that_the_commands_give(self):
        shutil.copytree(support.ROOT / "examples/evaluation", self.folder, dirs_exist_ok=True)
        for name in ["short", "detailed"]:
            self.oa("eval", "pipeline.yaml", "cases.csv", "--name", name,
                    "--override", f"nodes.sort.llm.user.file={name}.md")
        self.ui()
        self.assertEqual(self.get("/evaluations"), self.oa("evals", "--json").lines)
        self.assertEqual(self.get("/batches")["batches"]["total"], 0)
        self.assertEqual([self.get(f"/evaluation?name=short{only}")["results"]["total"]
                          for only in ["", "&misses=yes"]], [20, 9])
        diff = self.oa("diff", "short", "detailed", "--json").json
        shown = self.get("/comparison?before=short&after=detailed")
        self.assertEqual([shown["checks"], shown["outputs"]["items"]],
                         [diff["checks"], list(diff["outputs"].values())])
        self.ask("/api/comparison?before=short", status=400)
