"""Trying a change without editing the file or paying for it: `--override` and `--dry-run`."""
import json
import shlex

import support
from servers import ModelServer, failure
from support import FILE

ASK = """
    state: {name: {type: string, default: Ada}, out: {type: any, default: null}}
    models:
      main: &shared {base_url: "${URL}", model: small, api_key_env: KEY}
      gpt-4.1: *shared
    entry: a
    nodes:
      a:
        llm: {model: main, user: "Hello, {{ name }}", into: out}
        next: [{if: "false", to: a}, {to: END}]
    """


class TryingTest(support.CliTest):
    def setUp(self):
        super().setUp()
        self.server = self.enterContext(ModelServer("Hi"))
        self.env |= {"URL": self.server.url, "KEY": "SECRET-key"}
        self.pipeline(ASK)

    def dry_run(self, *overrides):
        return self.oa("run", FILE, "--dry-run", *(f"--override={one}" for one in overrides))


class Override(TryingTest):
    def test_values_take_their_types_and_missing_maps_are_made(self):
        self.state({}, "--override", "models.main.config.temperature=0.5",
                   "--override", "models.main.model=first", "--override", "models.main.model=4.10",
                   "--override", "models.main.config.stop_sequences=[a, b]",
                   "--override", "models.main.config.top_k=3")
        body = json.loads(self.server.requests[0].body)
        self.assertEqual(body["top_k"], 3)
        self.assertEqual((body["model"], body["temperature"], body["stop"]),
                         ("4.10", 0.5, ["a", "b"]))

    def test_text_needs_no_quotes(self):
        for value, text in (("{{ name }}: a=b # c", "Ada: a=b # c"), ("- yes", "- yes"),
                            ("'[x]'", "[x]"), ('"a\\nb"', "a\nb"), ("{file: u.md}", "From a file")):
            self.write("u.md", "From a file")
            messages = self.dry_run(f"nodes.a.llm.user={value}").json["body"]["messages"]
            self.assertEqual(messages[0]["content"], text)

    def test_dotted_names_aliases_lists_and_included_entries(self):
        self.assertEqual(self.dry_run("models.gpt-4.1.model=big").json["body"]["model"], "small")
        self.assertEqual(self.dry_run("models.gpt-4.1.model=big",
                                      "nodes.a.llm.model=gpt-4.1").json["body"]["model"], "big")
        self.write("more.yaml", "models: {more: {base_url: '${URL}', model: x}}")
        self.assertEqual(self.dry_run("models.more.model=y", "nodes.a.llm.model=more",
                                      "include=more.yaml").json["body"]["model"], "y")
        self.assertEqual(self.state({}, "--override", "nodes.b={set: {out: B}}",
                                    "--override", "nodes.a.next.1.to=b")["out"], "B")

    def test_a_mistake_is_placed_at_the_override_and_leaves_no_store(self):
        for override, message in (
                ("models.mian.model=x", 'unknown model "mian"; did you mean "main"?'),
                ("models.main.modle=x", 'unknown key "modle"; did you mean "model"?'),
                ("modles.main.model=x", 'unknown key "modles"'),
                ("nodes.a.llm.user={{ nmae }}", 'unknown name "nmae"'),
                ("models.main.timeout_s=SECRET", '"timeout_s" must be a number above 0'),
                ("models.main.config.temprature=1", 'unknown setting "temprature"; did you mean'),
                ("nodes.a.llm.config.seed=SECRET", "config: seed must be an integer"),
                ("models.main.model.x=1", 'what stands before "x" is a single value'),
                ("nodes.a.next.2.to=a", '"2" is no place in this list of 2'),
                ("nodes..a=1", "the path has an empty key"), ("nodes.a.llm.user=[SECRET] x", "")):
            with self.subTest(override):
                result = self.refused(f"the override of {override.partition('=')[0]}: {message}",
                                      "run", FILE, "--override", override)
                self.assertNotIn("SECRET", result.err)
        self.refused('with the overrides applied: p.yaml:1:9: field "name"',
                     "run", FILE, "--override", "state.name.default=3")
        self.refused("an override is KEY.PATH=VALUE", "run", FILE, "--override", "models")
        self.assertFalse((self.folder / ".oa").exists())

    def test_the_printed_resume_command_has_them(self):
        self.server.replies.insert(0, failure(400))
        result = self.run_file({}, "--override", "models.main.model=big one", status=1)
        self.oa(*shlex.split(result.err.splitlines()[-1])[1:])
        self.assertEqual(json.loads(self.server.requests[1].body)["model"], "big one")
        self.server.replies.insert(0, failure(400))
        result = self.run_file({}, "--override", "models.main.headers.X-Key=SECRET", status=1)
        self.assertNotIn("SECRET", result.err)

    def test_a_batch_takes_them_and_notices_their_absence(self):
        self.write("rows.csv", "name\nA\nB\n")
        batch = ("batch", FILE, "rows.csv", "--output", "out.jsonl")
        override = ("--override", "nodes.a.llm.user=Bye, {{ name }}")
        self.oa(*batch, *override, "--limit", 1, status=3)
        self.refused("the overrides", *batch)
        self.oa(*batch, *override)
        self.assertEqual([json.loads(request.body)["messages"][0]["content"]
                          for request in self.server.requests], ["Bye, A", "Bye, B"])


class DryRun(TryingTest):
    def assert_nothing_happened(self):
        self.assertEqual(self.server.requests, [])
        self.assertEqual([path.name for path in self.folder.iterdir()], [FILE])

    def test_it_prints_what_each_wire_sends(self):
        for api in ("openai", "openai-responses", "anthropic", "gemini"):
            for stream in ("true", "false"):
                with self.subTest(api=api, stream=stream):
                    overrides = (f"models.main.api={api}", f"nodes.a.llm.stream={stream}",
                                 "models.main.config.max_tokens=50")
                    shown = self.dry_run(*overrides)
                    self.assertEqual((self.server.requests, shown.err), ([], ""))
                    self.server.replies = [failure(400)]
                    self.error({}, *(f"--override={one}" for one in overrides))
                    sent = self.server.requests[0]
                    self.server.requests.clear()
                    self.assertEqual(shown.json, {"node": "a", "model": "main",
                                                  "url": self.server.url + sent.path,
                                                  "body": json.loads(sent.body)})

    def test_it_runs_no_command_and_shows_no_credential(self):
        self.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = self.server.url
        self.env["URL"] = self.server.url.replace("//", "//me:SECRET@") + "/v1?key=SECRET&SECRET"
        self.pipeline("""
            state: {out: {type: any, default: null}}
            models:
              main: {base_url: "${URL}", model: m, api_key_command: [touch, key], fallback: spare,
                     headers: {X-Key: SECRET}}
              spare: {base_url: "${URL}", model: n}
            tools:
              mark: {command: [touch, tool], description: Marks.}
              server: {mcp: {command: [touch, server]}}
            entry: a
            nodes:
              a:
                agent: {model: main, user: Hi, tools: [server, mark], into: out}
                retry: {max_attempts: 5}
                on_failure: {set: {out: failed}}
                next: b
              b: {tool: {name: mark}}
            """)
        shown = self.dry_run()
        self.assertEqual(shown.json["url"], self.server.url.replace("//", "//***@") +
                         "/v1/chat/completions?key=***&***")
        self.assertEqual((shown.json["node"], shown.json["tools_left_out"]), ("a", ["server"]))
        self.assertEqual([tool["function"]["name"] for tool in shown.json["body"]["tools"]],
                         ["mark"])
        self.assertNotIn("SECRET", shown.out + shown.err)
        self.assert_nothing_happened()

    def test_it_stops_at_whatever_comes_first(self):
        self.env |= {"LANGFUSE_PUBLIC_KEY": "pk", "LANGFUSE_SECRET_KEY": "sk",
                     "LANGFUSE_BASE_URL": self.server.url}
        for node, expected in (
                ("tool: {name: mark, arguments: {n: '{{ 1 + 1 }}'}}",
                 {"node": "a", "tool": "mark", "arguments": {"n": 2}}),
                ("llm: {model: main, prompt: {name: greet}, into: out}",
                 {"node": "a", "prompt": "greet", "label": "production"}),
                ("set: {out: 1}", None)):
            with self.subTest(node):
                self.pipeline(ASK.partition("nodes:")[0], "tools: {mark: {command: [touch, tool]}}",
                              "prompts: [{langfuse: {}}]", f"nodes: {{a: {{{node}}}}}")
                self.assertEqual(self.dry_run().json, expected)
                self.assert_nothing_happened()

    def test_a_fan_out_shows_its_first_instance(self):
        self.pipeline("""
            state: {all: {type: list, default: [a, b, c]}}
            models: {main: {base_url: "${URL}", model: m}}
            graphs:
              one:
                state: {text: {type: string, default: ""}, out: {type: list, default: []}}
                entry: e
                nodes: {e: {embed: {model: main, input: ["{{ text }}"], into: out}}}
            entry: a
            nodes:
              a:
                fan_out: {graph: one, items_field: all, item_field: text, collect_field: out,
                          target_field: all, error_policy: collect}
            """)
        self.assertEqual(self.dry_run().json["body"]["input"], ["a"])
        self.assert_nothing_happened()

    def test_branches_show_their_first_even_if_it_is_the_slowest(self):
        self.pipeline("""
            state: {out: {type: string, default: ""}}
            models: {main: {base_url: "${URL}", model: m}}
            graphs:
              slow:
                state: {n: {type: int, default: 0}, out: {type: string, default: ""}}
                entry: count
                nodes:
                  count: {set: {n: "{{ n + 1 }}"}, next: [{if: n < 500, to: count}, {to: ask}]}
                  ask: {llm: {model: main, user: slow, into: out}}
              quick:
                state: {out: {type: string, default: ""}}
                entry: ask
                nodes: {ask: {llm: {model: main, user: quick, into: out}}}
            entry: a
            nodes: {a: {branches: {one: {graph: slow}, two: {graph: quick}}}}
            """)
        self.assertEqual(self.dry_run().json["body"]["messages"][0]["content"], "slow")

    def test_a_session_is_read_for_its_tenant_and_left_as_it_is(self):
        self.pipeline("""
            state: {q: string, messages: {type: list, default: [], reducer: append}}
            models: {main: {base_url: "${URL}", model: m}}
            entry: a
            nodes:
              a:
                llm: {model: main, messages: "{{ messages }}", user: "{{ q }}",
                      messages_into: messages}
            """)

        def sent(tenant):
            result = self.oa("run", FILE, "--dry-run", "--session", "s", "--input", '{"q": "Two"}',
                             "--meta", f"tenant={tenant}")
            return [message["content"] for message in result.json["body"]["messages"]]
        self.assertEqual(sent("acme"), ["Two"])
        self.assert_nothing_happened()
        self.state({"q": "One"}, "--session", "s", "--meta", "tenant=acme")
        before = self.oa("sessions", "--json").out
        self.assertEqual((sent("acme"), sent("globex")), (["One", "Hi", "Two"], ["Two"]))
        self.assertEqual(self.oa("sessions", "--json").out, before)
        self.assertEqual(len(self.oa("runs", "--json").lines), 1)

    def test_what_cannot_be_shown_is_refused(self):
        self.refused("division", "run", FILE, "--dry-run",
                     "--override", "nodes.a.llm.user={{ 1 / 0 }}")
        self.refused('"nmae"', "run", FILE, "--dry-run", "--input", '{"nmae": 1}')
        self.assert_nothing_happened()
