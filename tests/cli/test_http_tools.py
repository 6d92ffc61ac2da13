"""Tools that make an HTTP request."""
import json

from agents import AgentTest, calls
from servers import HANG, Collector, Response, Server
from support import FILE

SECRET = "sk-live/0123{{4}}56789"


class Http(AgentTest):
    def api(self, request, *wanted, answer=lambda request: Response(200, b'{"ok": true}'), keys="",
            **more):
        self.server = self.enterContext(Server(answer))
        self.env.update(API=self.server.url, KEY=SECRET)
        self.agent(calls(*(("api", each) for each in wanted)), "Done", keys="tools: [api], " + keys,
                   more_tools="api: " + json.dumps({"http": request, **more}))

    def paths(self):
        return [request.path for request in self.server.requests]

    def test_values_are_encoded_and_parameters_follow_from_the_request(self):
        self.api({"url": "${API}/cities/{{ city }}?a={{ city }}", "headers": {"X-Version": 2},
                  "query": {"unit": "{{ unit | default('c') }}", "tag": ["a b", True], "no": None}},
                 {"city": "São/Paulo?x=1&y#z@h"})
        self.state()
        city = "S%C3%A3o%2FPaulo%3Fx%3D1%26y%23z%40h"
        self.assertEqual(self.paths(), [f"/cities/{city}?a={city}&unit=c&tag=a%20b&tag=true"])
        self.assertEqual(self.server.requests[0].headers["X-Version"], "2")
        self.assertEqual(self.told(), ['{"ok":true}'])
        offered = self.model.bodies[0]["tools"][0]["function"]["parameters"]
        self.assertEqual((list(offered["properties"]), offered["required"]),
                         (["city", "unit"], ["city"]))

    def test_no_value_climbs_the_path_or_breaks_a_header(self):
        bad = [{"id": each, "note": ""} for each in ("..", ".", "", "../admin", "a/../..", "..\\x",
                                                     "..;/x", "a\0b")]
        self.api({"url": "${API}/orders/{{ id }}/lines", "headers": {"X-Note": "{{ note }}"}},
                 *bad, {"id": "1", "note": "a\r\nX-Admin: 1"}, {"id": "%2e%2e", "note": ""},
                 {"id": "a..b.", "note": ""})
        self.state()
        self.assertEqual(self.paths(), ["/orders/%252e%252e/lines", "/orders/a..b./lines"])
        self.assertEqual([each.startswith("Error") for each in self.told()],
                         [True] * 9 + [False] * 2)

    def test_bodies_keep_types_and_leave_out_what_is_not_given(self):
        parameters = {"type": "object",
                      "properties": {"n": {"type": "integer"}, "note": {"type": "string"}}}
        for request, body in (({"json": {"count": "{{ n }}", "note": "{{ note }}",
                                         "for": "{{ tenant }}"}}, {"count": 3, "for": "acme"}),
                              ({"method": "post"}, {"n": 3, "tenant": "acme"})):
            self.api({"url": "${API}/orders", **request}, {"n": 3}, parameters=parameters,
                     bind={"tenant": "{{ meta.tenant }}"})
            self.state({}, "--meta", "tenant=acme")
            sent, = self.server.requests
            self.assertEqual((json.loads(sent.body), sent.headers["Content-Type"]),
                             (body, "application/json"))

    def test_a_retry_has_the_same_idempotency_key(self):
        answers = [Response(503), Response(200, b"fine"), Response(200, b"again")]
        server = self.enterContext(Server(lambda request: answers.pop(0)))
        self.pipeline(f"""
            state: {{out: {{type: any, default: null}}}}
            tools: {{api: {{http: {{method: POST, url: "{server.url}/"}}}}}}
            entry: a
            nodes:
              a: {{tool: {{name: api, into: out}}, retry: {{backoff_s: 0}}, next: b}}
              b: {{tool: {{name: api, into: out}}}}
        """)
        self.assertEqual(self.state()["out"], "again")
        first, retried, other = (each.headers["Idempotency-Key"] for each in server.requests)
        self.assertEqual(first, retried)
        self.assertNotEqual(first, other)

    def test_a_secret_that_the_server_repeats_reaches_nothing(self):
        def repeat(request):
            said = {"you": request.headers["Authorization"], request.path: self.env["API"]}
            return Response(200 if "good" in request.path else 401,
                            json.dumps(said).replace("/", "\\/").encode())

        collector = self.enterContext(Collector())
        self.env.update(collector.as_otel())
        self.api({"url": "${API}/{{ id }}", "headers": {"Authorization": "Bearer ${KEY}"},
                  "query": {"key": "${KEY}"}}, {"id": "good"}, {"id": "bad"}, answer=repeat)
        self.edit_file("entry:", "telemetry: {otel: {disable_provider_payload: false}}\nentry:")
        result = self.run_file({}, "--id", "r", "--record", "calls.jsonl")
        self.assertEqual(self.server.requests[0].headers["Authorization"], "Bearer " + SECRET)
        self.assertEqual(json.loads(self.told()[0]),
                         {"you": "Bearer [redacted]", "/good?key=[redacted]": self.server.url})
        self.assertIn('HTTP 401\n{"you":"Bearer [redacted]"', self.told()[1])
        self.assertIn(b"[redacted]", collector.bytes)
        for place in (result.out, result.err, collector.bytes.decode("latin-1"),
                      self.oa("show", "r", "--json").out,
                      (self.folder / "calls.jsonl").read_text()):
            self.assertNotIn("sk-live", place)

        del self.env["API"], self.env["KEY"]
        self.assertEqual(self.state({}, "--replay", "calls.jsonl"), result.json["state"])
        self.assertEqual(len(self.server.requests), 2)

    def test_redirects_stay_on_the_server(self):
        other = self.enterContext(Server(lambda request: Response(200)))
        places = {"/away": other.url, "/near": "/end"}
        self.api({"url": "${API}/{{ id }}"}, {"id": "away"}, {"id": "near"},
                 answer=lambda request: Response(302, headers={"Location": places[request.path]})
                 if request.path in places else Response(200, b"arrived"))
        self.state()
        self.assertIn("a redirect that is not followed", self.told()[0])
        self.assertEqual((self.told()[1], other.requests), ("arrived", []))

    def test_limits(self):
        self.api({"url": "${API}/{{ size }}"}, {"size": "1000"}, {"size": "1001"},
                 answer=lambda request: Response(200, b"x" * int(request.path[1:])),
                 keys="max_result_bytes: 10", max_output_bytes=1000)
        self.state({}, "--id", "r")
        self.assertRegex(self.told()[0], r"^x{10}\n\[The result is cut here.* 1000 bytes")
        self.assertIn("http_output_too_large", self.oa("show", "r", "--json").out)
        self.api({"url": "${API}/"}, {}, answer=lambda request: HANG, timeout_s=0.05)
        self.state({}, "--id", "slow")
        self.assertIn("http_timeout", self.oa("show", "slow", "--json").out)

    def test_mistakes(self):
        parameters = {"parameters": {"type": "object", "properties": {"city": {}}}}
        for request, more, message in (
                ({"url": "{{ where }}"}, {}, "cannot choose the scheme, host or port"),
                ({"url": "http://{{ host }}/"}, {}, "cannot choose"),
                ({"url": "${API}{{ rest }}"}, {}, "cannot choose"),
                ({"url": "${API}/{city}"}, {}, "double braces"),
                ({"url": "file:///etc/{{ name }}"}, {}, "must start with http"),
                ({"url": "${API}/{{ citty }}"}, parameters, 'did you mean "city"'),
                ({"url": "${API}/", "method": "FETCH"}, {}, "the method must be"),
                ({"url": "${API}/", "headers": {"A": "${UNSET}"}}, {}, "UNSET is not set"),
                ({"url": "${API}/"}, {"bind": {"tenant": "a"}}, "would not be sent")):
            with self.subTest(request=request):
                self.api(request, **more)
                self.refused(message, "check", FILE)
