"""What an operator and a web page get from `oa serve`: listings, metrics, the log and CORS."""
import http.client
import re
import unittest

import browser
import servers
import serving
import support
from serving import ASKING, ECHO, PAUSING

MARKER = "marker-7e1d"
ORIGIN = "https://app.example"


def ids_of(page):
    return [run["run_id"] for run in page["runs"]]


class Listing(serving.ServeTest):
    def test_pages_filters_and_a_cursor_whose_run_has_moved_on(self):
        for store in ("runs.db", ":memory:"):
            server = self.serve_text(PAUSING, "--store", store)
            for number in range(6):
                server.post("/runs", {"run_id": f"r{number}", "metadata": {"odd": number % 2}})
            first = server.get("/runs?status=suspended&where=odd=1&limit=2&cursor=").json
            self.assertEqual(first["runs"], [server.get(f"/runs/r{n}").json for n in (5, 3)])
            server.post("/runs/r3/signal")
            server.ask("DELETE", "/runs/r0")
            rest = server.get(f"/runs?status=suspended&where=odd%3D1&cursor={first['cursor']}").json
            self.assertEqual((ids_of(rest), rest["cursor"]), (["r1"], None))
            for query, expected in (("", "543210"), ("status=failed", "0"), ("status=running", ""),
                                    ("status=completed", "3"), ("where=odd=0&where=x=1", "")):
                page = server.get(f"/runs?limit=6&{query}").json
                self.assertEqual((ids_of(page), page["cursor"]),
                                 ([f"r{n}" for n in expected], None))

    def test_a_page_of_large_runs_ends_early(self):
        server = self.serve_text(ECHO)
        for run in "abc":
            server.post("/runs", {"run_id": run, "input": {"x": "a" * 2_200_000}})
        page = server.get("/runs").json
        self.assertEqual((ids_of(page), page["cursor"]), (["c", "b"], "b"))

    def test_each_mistake_is_named(self):
        server = self.serve_text(ECHO)
        for query, message in (("status=paused", "suspended"), ("limit=0", "1 to 1000"),
                               ("limit=10000", "1 to 1000"), ("limit=5x", "whole number"),
                               ("where=a", "KEY=TEXT"), ("where=a=1&where=a=2", "twice"),
                               ("tenant=a", '"tenant"'), ("cursor=none", "begin again"),
                               ("where=a=b%00c", "NUL"), ("limit=1&limit=2", "twice")):
            self.assert_error(server.get(f"/runs?{query}"), 400, "invalid_request", message)


class Observing(serving.ServeTest):
    def test_metrics_and_the_log_count_each_request_and_hold_none_of_it(self):
        self.model("done")
        self.env["OA_SERVE_TOKEN"] = MARKER
        server = self.serve_text(ASKING)
        server.headers = {"Authorization": f"Bearer {MARKER}", "User-Agent": MARKER}
        run = server.post(f"/runs?{MARKER}", {"input": {"text": MARKER}, "session_id": MARKER,
                                              "metadata": {"tenant": MARKER}}).json
        server.get(f"/runs/{MARKER}")
        server.get(f"/{MARKER}")
        server.ask(MARKER, "/runs", None, {"Authorization": "Bearer x"})
        text = server.get("/metrics").body.decode()
        server.stop()
        self.assertNotIn(MARKER, text + server.log)
        self.assertNotIn(run["run_id"], text)
        self.assertEqual(
            re.findall(r"oa: \S+Z 127.0.0.1 (.*) \d+ms(.*)", server.log),
            [("POST /runs 200", f" run={run['run_id']}"), ("GET /runs/{id} 404", ""),
             ("GET - 404", ""), ("- /runs 401", ""), ("GET /metrics 200", "")])
        for line in ('oa_http_request_duration_seconds_count{method="POST",route="/runs",'
                     'status="200"} 1', 'oa_run_duration_seconds_count{status="completed"} 1',
                     f"oa_model_input_tokens_total {run['usage']['input_tokens']}",
                     "oa_runs_in_flight 0"):
            self.assertIn(line, text.splitlines())

    def test_a_log_that_nobody_reads_stops_nothing(self):
        process = self.start("serve", self.pipeline(ECHO), "--port", 0)
        port = int(process.stderr.readline().rpartition(":")[2])
        connection = http.client.HTTPConnection("127.0.0.1", port, support.PATIENCE_S)
        self.addCleanup(connection.close)
        for path in ["/healthz"] * 1500 + ["/metrics"]:
            connection.request("GET", path)
            text = connection.getresponse().read().decode()
        self.assertRegex(text, r"\noa_http_log_lines_dropped_total [1-9]")
        process.terminate()
        process.communicate(timeout=support.PATIENCE_S)


class Page(servers.Handler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", len(self.server.page))
        self.end_headers()
        self.wfile.write(self.server.page)


class Cors(serving.ServeTest):
    def test_only_listed_origins_get_the_headers(self):
        self.env["OA_SERVE_TOKEN"] = "t"
        server = self.serve_text(ECHO, "--cors", ORIGIN, "--cors", "http://localhost:3000")
        asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "a,b"}
        for origin, allowed in ((ORIGIN, ORIGIN), (ORIGIN + ".other", None), ("null", None)):
            preflight = server.ask("OPTIONS", "/runs", None, {"Origin": origin, **asking})
            self.assertEqual(preflight.status, 204 if allowed else 401)
            for reply in (preflight, server.post("/runs", {}, {"Origin": origin})):
                self.assertEqual((reply.headers["Access-Control-Allow-Origin"],
                                  reply.headers["Vary"]), (allowed, "Origin"))

    def test_mistakes_at_the_start(self):
        self.pipeline(ECHO)
        for origin, message in (("*", "any web page"), (ORIGIN + "/", "not an origin"),
                                ("app.example", "not an origin"),
                                ("https://*.example", "not an origin")):
            self.refused(message, "serve", support.FILE, "--port", 0, "--cors", origin)

    @unittest.skipUnless(browser.CHROMIUM, "needs Chromium")
    def test_from_a_page(self):
        site = self.model()
        site.RequestHandlerClass = Page
        origin = f"http://127.0.0.1:{site.server_address[1]}"
        closed = self.serve_text(ECHO, "--store", "closed.db")
        self.env["OA_SERVE_TOKEN"] = "t"
        allowing = self.serve(support.FILE, "--cors", origin)
        site.page = b"""<body><script>
            const post = (port, headers) => fetch(`http://127.0.0.1:${port}/runs`, {
                method: "POST", body: '{"run_id": "r"}',
                headers: {"Content-Type": "application/json", ...headers}
            }).then(async reply => [reply.status, reply.headers.get("X-Run-Id"),
                                    (await reply.text()).includes("event: result")].join(),
                    () => "blocked");
            Promise.all([post(%d, {Authorization: "Bearer t", Accept: "text/event-stream"}),
                         post(%d, {}), post(%d, {})])
                .then(seen => document.body.dataset.seen = seen.join(" "));
        </script>""" % (allowing.port, allowing.port, closed.port)
        self.assertEqual(browser.seen(origin, self.folder, "--virtual-time-budget=60000"),
                         "200,r,true 401,,false blocked")
        self.assertEqual(closed.get("/runs").json["runs"], [])
