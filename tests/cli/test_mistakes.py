"""Every mistake in a file is refused with its line and column. `‸` marks where."""
import support
from support import FILE

STATE = """state: {text: string, n: {type: int, default: 0}, all: {type: list, default: []},
        log: {type: list, default: [], reducer: append}}
"""
END = "entry: a\nnodes: {a: {set: {}}}\n"
PARTS = """models: {main: {replies: [{text: hi}]}}
tools: {page: {command: [cat]}}
graphs:
  inner: {state: {x: {type: int, default: 0}}, entry: b, nodes: {b: {set: {}}}}
"""
FAN = "graph: inner, collect_field: x, target_field: all"

NODES = [
    ("‸sett: {}", 'unknown key "sett"; did you mean "set"?'),
    ("set: {}\n    ‸timeout: 3", 'did you mean "timeout_s"?'),
    ("set: {}\n    ‸call: f", 'both "set" and "call"'),
    ("set: {‸txet: a}", 'unknown field "txet"; did you mean "text"?'),
    ("set: ‸[a]", "must be a map"),
    ('set: {text: "é {{ ‸txt }}"}', 'unknown name "txt"; did you mean "text"?'),
    ("set:\n      text: |\n        one\n          two {{ n }} {{ ‸error }}", 'name "error"'),
    ('set: {text: "{{ text | ‸nosuch }}"}', "nosuch"),
    ("set:\n      text: ‸{{ text }}", "put quotes around"),
    ("set:\n      text: {‸% if n %}a{% endif %}", "put quotes around"),
    ("set: {}\n    ‸set: {}", 'the key "set" is repeated from line'),
    ("set: {}\n    next: ‸end", 'did you mean "END"?'),
    ("set: {}\n    next: ‸{to: a}", "a node, END or a list"),
    ("set: {}\n    next: [‸{if: n, to: a}]", "must end with a choice"),
    ("set: {}\n    next: [‸{to: a}, {to: END}]", "can never be taken"),
    ('set: {}\n    next: [{if: ‸"{{ n }}", to: a}, {to: END}]', "bare expression"),
    ("set: {}\n    next: [{if: n > ‸m, to: a}, {to: END}]", 'unknown name "m"'),
    ("set: {}\n  ‸lost: {set: {}}", "unreachable_node"),
    ("set: {}\n  ‸END: {set: {}}", "rename this node"),
    ("set: {}\n  ‸b: {next: a}", "needs a kind"),
    ('set: {}\n    metadata: {‸step: "{{ n }}"}', "reserved"),
    ("set: {}\n    retry: {max_attempts: ‸0}", "whole number from 1"),
    ("set: {}\n    timeout_s: ‸soon", "number above 0"),
    ("set: {}\n    on_failure: {set: {‸oops: 1}}", 'unknown field "oops"'),
    ("llm: {model: main, user: hi, into: ‸n}", "of type string, but this one is of type int"),
    ("llm: {model: main, user: hi, into: ‸log}", "reducer, append, takes a list"),
    ("llm: {model: main, user: hi, schema: {type: object}, into: ‸text}", "of type dict"),
    ("agent: {model: main, user: hi, messages_into: ‸text}", "of type list"),
    ("embed: {model: main, input: [a], into: ‸text}", "of type list"),
    ("fan_out: {graph: inner, count: 1, collect_field: x, target_field: ‸n}", "of type list"),
    (f"fan_out: {{{FAN}, count: 1, count_field: ‸text}}", "of type int"),
    ("branches: {b: {graph: inner}, errors_field: ‸n}", "of type list"),
    ("llm: ‸{user: hi}", '"model" is missing'),
    ("llm: {model: ‸mian, user: hi}", 'did you mean "main"?'),
    ("llm: ‸{model: main}", '"user", "messages" or "prompt" is missing'),
    ("llm: {model: main, user: hi, into: ‸txt}", 'unknown field "txt"'),
    ("llm: {model: main, user: Hi, ‸my friend}", "quote text that has a comma"),
    ("llm: {model: main, messages: ‸all}", '"{{ all }}"'),
    ("llm: {model: main, user: hi, stream: ‸yes}", "true or false"),
    ("llm: {model: main, user: hi, reask: ‸{}}", 'needs a "schema"'),
    ("llm: {model: main, user: hi, schema: {type: ‸string}}", "type: object"),
    ("llm: {model: main, user: hi, schema: {type: object, required: ‸a}}", "required"),
    ("llm: {model: main, prompt: ‸{name: p}}", "needs a backend"),
    ("llm: {model: main, user: hi, ‸prompt: {name: p}}", "gives every message"),
    ("llm: ‸{model: main, user: hi}", 'thrown away; add "into: FIELD"'),
    ("embed: ‸{model: main, input: [a]}", "thrown away"),
    ('llm: {model: main, user: "Count ‸{text}."}', 'did you mean "{{ text }}"?'),
    ('set:\n      text: |\n        {{ n }} and\n        ‸{ all[0] }', 'did you mean "{{ all }}"?'),
    ("tool: {name: page, arguments: {a: ‸{text}}}", 'did you mean "{{ text }}", in quotes?'),
    ("llm: {model: main, user: hi, schema: {type: object, ‸requried: [a]}}", 'mean "required"?'),
    ("llm: {model: main, user: hi, schema: {type: object, properties: {a: {anyOf: "
     "[{items: {‸min_length: 1}}]}}}}", 'did you mean "minLength"?'),
    ("llm: {model: main, user: hi, schema: {type: object, properties: "
     "{a: {type: array, ‸max: 2}}}}", 'did you mean "maxItems"?'),
    ("llm: {model: main, user: hi, schema: {type: object, ‸team: {type: string}}}",
     'put it under "properties"'),
    ("llm: {model: main, user: hi, schema: {type: object, properties: {title: {}}, "
     "required: [‸titel]}}", 'did you mean "title"?'),
    ("llm: {model: main, user: hi, into: text, config: ‸{top_p: high}}", "must be a number"),
    ("tool: {name: ‸pager}", 'did you mean "page"?'),
    ("tool: {name: page, arguments: ‸[1]}", "dict"),
    ("subgraph: {graph: ‸outer}", "the choices are inner"),
    ("subgraph: {graph: inner, inputs: {‸n: n}}", 'unknown field "n"'),
    ("subgraph: {graph: inner, outputs: {n: ‸n}}", 'unknown field "n"'),
    (f"fan_out: {{{FAN}, count: 2, concurrency: ‸0}}", "at least 1"),
    (f"fan_out: {{{FAN}, count: 2, error_policy: ‸colect}}", 'did you mean "collect"?'),
    (f"set: {{}}\n    next: b\n  ‸b: {{fan_out: {{{FAN}}}}}", "fan_out_count_mode_ambiguous"),
    ("branches: {one: {graph: inner, when: ‸nope}}", 'unknown name "nope"'),
    ("suspend: {accept: [‸txt]}", 'unknown field "txt"'),
]

TOPS = [
    ("‸modles: {}", 'did you mean "models"?'),
    ("state: {a: ‸str}", 'did you mean "string"?'),
    ("state: {‸a: list<strng>}", "strng"),
    ("state: {‸a: {type: int, default: x}}", "int"),
    ("state: {a: ‸{default: 1}}", '"type" is missing'),
    ("state: {a: {type: list, reducer: ‸apend}}", 'did you mean "append"?'),
    ("state: {‸a: {type: list, reducer: bounded_append}}", "reducer_configuration_invalid"),
    ("output: [‸a]", "none is declared"),
    ("models: {m: {api: ‸opnai}}", 'did you mean "openai"?'),
    ("models: {m: {api_key_env: ‸sk-secret}}", "not the key itself"),
    ('models: {m: {model: ‸"${UNSET_VARIABLE}"}}', "UNSET_VARIABLE is not set"),
    ('models: {m: {model: ‸"${A:?}"}}', "write ${VAR} or"),
    ('models: {m: {model: ‸"' + "${A:-" * 18 + "}" * 18 + '"}}', "more than 16 deep"),
    ('models: {m: {timeout_s: ‸"${UNSET_VARIABLE:-soon}"}}', "number above 0"),
    ("models: {m: {model: $‸{MODEL}}}", "put quotes around"),
    ("models: {m: {price: {input: ‸-1}}}", "not negative"),
    ("tools: {t: {command: ‸./run.sh}}", "a list of text"),
    ("tools: {‸t: {command: []}}", "a program, then its arguments"),
    ('tools: {t: {command: [cat], env: {T: "{{ ‸tenant }}"}}}', "sent as it stands"),
    ('tools: {t: {command: [cat, "--for={{‸meta.tenant}}"]}}', "sent as it stands"),
    ('tools: {t: {mcp: {url: "http://127.0.0.1:1", headers: {T: "{{ ‸who }}"}}}}', "no template"),
    ("tools: {t: {command: [cat], parameters: {type: object, ‸propeties: {}}}}", '"properties"?'),
    ("tools: {t: {command: ‸[./gone.sh]}}", '"./gone.sh" was not found'),
    ("tools: {t: {command: ‸[cat -n sk-secret]}}", "make each argument an item"),
    ("tools: {t: {mcp: {command: ‸[no-such-server]}}}", "is not on the PATH"),
    (f"tools: {{t: {{command: ‸[./{FILE}]}}}}", "chmod +x"),
    (f"tools: {{t: {{command: ‸[{FILE}]}}}}", "put ./ before it"),
    ("prompts: [‸{}]", "{dir: PATH} or {langfuse: {}}"),
    ("telemetry: {langfuse: {payload_byte_cap: ‸255}}", "256"),
    ("telemetry: {otel: {‸disable_provider_payloads: true}}", "did you mean"),
    ("migrations: [‸{from: 1}]", '"to" is missing'),
    ("graphs: {g: {entry: ‸z, nodes: {y: {set: {}}}}}", 'unknown node "z"'),
    ("graphs: {g: {entry: y, nodes: {y: {subgraph: {graph: ‸g}}}}}", "would contain itself"),
    ("state:\n‸\ta: int", "spaces, not tabs"),
]


class Mistakes(support.CliTest):
    def assert_refused_at_mark(self, text, message, command="check"):
        before = text[:text.index("‸")].split("\n")
        (self.folder / FILE).write_text(text.replace("‸", ""))
        with self.subTest(message=message):
            said = self.refused(message, command, FILE).err
            self.assertTrue(said.startswith(f"{FILE}:{len(before)}:{len(before[-1]) + 1}: "), said)
            self.assertNotIn("sk-secret", said)

    def test_in_nodes(self):
        for body, message in NODES:
            text = f"{STATE}{PARTS}entry: a\nnodes:\n  a:\n    {body}\n"
            self.assert_refused_at_mark(text, message)

    def test_at_the_top(self):
        for text, message in TOPS:
            self.assert_refused_at_mark(f"{text}\n{END}", message)

    def test_what_only_looks_like_a_mistake_runs(self):
        prompt = r'{"text": 1} {text, n} {other} \frac{n}{n} /a/{n} {answer} '
        self.pipeline(f"""
            state: {{text: string, n: {{type: int, default: 0}}, answer: {{type: any, default: 0}}}}
            models: {{main: {{replies: ['{{"name": 1}}']}}}}
            tools:
              a: {{command: [echo, "{{{{.State}}}}", "s/{{{{name}}}}/x/", "{{{{json .}}}}"]}}
            entry: a
            nodes:
              a:
                llm:
                  model: main
                  system: '{prompt}{{% raw %}}{{text}}{{% endraw %}}'
                  user: "Fill in {{text}} with {{{{ text }}}}"
                  schema: {{type: object, x-requried: [a], id: a, note: b, cost: 1, nullable: true,
                           enumNames: [a], default: {{type: string}}, required: [name],
                           properties: {{requried: {{}}}}}}
                  into: answer
        """)
        self.assertEqual(self.state({"text": "a"})["answer"], {"name": 1})

    def test_in_a_prompt_file(self):
        (self.folder / "prompts").mkdir()
        for name, text, variables, message in (
                ("a.j2", "Hello\n  {{ ‸txet }}", "", 'unknown name "txet"; did you mean "text"?'),
                ("b.txt", "{{ x | default(1) }} ‸{text}", "", 'did you mean "{{ text }}"?'),
                ("c.j2", "{{ ‸text }}", ", variables: {body: a}", "the choices are body"),
                ("d.j2", "{{ text | ‸nosuch }}", "", "nosuch"),
                ("e.chat.yaml", "- role: user\n  content: A {{ ‸txet }}", "", '"text"?'),
                ("f.chat.json", '[{"placeholder": ‸"lgo"}]', "", 'did you mean "log"?')):
            (self.folder / "prompts" / name).write_text(text.replace("‸", ""))
            (self.folder / FILE).write_text(
                f"{STATE}{PARTS}prompts: [{{dir: prompts}}]\nentry: a\nnodes: {{a: {{llm: "
                f"{{model: main, into: text, prompt: {{name: {name[0]}{variables}}}}}}}}}")
            before = text[:text.index("‸")].split("\n")
            self.assertIn(f"prompts/{name}:{len(before)}:{len(before[-1]) + 1}: ",
                          self.refused(message, "check", FILE).err)
        (self.folder / "prompts" / name).unlink()
        self.refused("there is no file", "check", FILE)

    def test_a_missing_program_may_come_later_but_no_model_is_paid_without_it(self):
        text = """
            models: {main: {replies: [Done]}}
            tools: {make: {command: [cp, /bin/true, late]}, late: {command: [./late]}}
            entry: ENTRY
            nodes:
              ask: {agent: {model: main, user: hi, tools: [late]}}
        """
        self.pipeline(text.replace("ENTRY", "ask"))
        self.assertIn("was not found", self.oa("check", FILE, "--allow-missing").err)
        self.assertIn('the program "./late" was not found', self.error()["message"])
        self.pipeline(text.replace("ENTRY", "make") + "      make: {tool: {name: make}, next: ask}")
        self.assertEqual(self.run_file({}).json["status"], "completed")

    def test_no_reply_is_paid_for_that_leads_straight_to_a_missing_program(self):
        text = """
            models: {main: {replies: [Done]}}
            state: {out: {type: string, default: ""}}
            tools: {late: {command: [./late]}}
            entry: ask
            nodes:
              ask: {llm: {model: main, user: hi, into: out}, next: pass}
              pass: {set: {}, next: use}
              use: {tool: {name: late}, MORE}
        """
        self.pipeline(text.replace("MORE", ""))
        result = self.run_file(status=1).json
        self.assertIn('the program "./late" was not found', result["error"]["message"])
        self.assertIsNone(result["usage"]["input_tokens"])
        self.pipeline(text.replace("MORE", "on_failure: {set: {}}"))
        self.assertEqual(self.state()["out"], "Done")

    def test_a_replay_needs_no_program(self):
        self.pipeline("""
            models: {main: {replies: [Done]}}
            state: {out: {type: string, default: ""}}
            tools: {once: {command: [./once.sh]}}
            entry: ask
            nodes:
              ask: {llm: {model: main, user: hi, into: out}, next: use}
              use: {tool: {name: once}, next: help}
              help: {agent: {model: main, user: hi, tools: [once]}}
        """)
        program = self.write("once.sh", "#!/bin/sh\necho ran")
        self.run_file({}, "--record", "calls.jsonl")
        program.unlink()
        self.assertEqual(self.state({}, "--replay", "calls.jsonl"), {"out": "Done"})

    def test_in_the_file_as_a_whole(self):
        self.assert_refused_at_mark("‸", "a pipeline file is a map")
        self.assert_refused_at_mark("‸name: a\n", '"entry" is missing')
        self.assert_refused_at_mark(f"{END}‸---\n{END}", "second document")

    def test_a_call_checks_but_needs_a_host_to_run(self):
        self.assert_refused_at_mark("entry: a\nnodes: {a: {call: ‸f}}", "not registered", "run")
        result = self.oa("check", FILE)
        self.assertEqual(result.out, f"{FILE}: ok\n")
        self.assertIn('register the function "f"', result.err)

    def test_graphs_nest_only_so_deep(self):
        graphs = "".join(f"  g{i}: {{entry: a, nodes: {{a: {{subgraph: {{graph: g{i + 1}}}}}}}}}\n"
                         for i in range(640))
        self.pipeline(f"graphs:\n{graphs}{END}")
        self.refused("nested more than 64 deep", "check", FILE)

    def test_files_saved_in_other_ways_mean_the_same(self):
        text = "state: {a: {type: string, default: é}}\nentry: a\nnodes:\n  a:\n    set:\n" \
               "      a: |\n        {{ a }}\n        no\n"
        for data in (text.encode(), text.replace("\n", "\r\n").encode("utf-8-sig"),
                     text.encode("utf-16"), f"---\n{text}---\n".encode()):
            (self.folder / FILE).write_bytes(data)
            self.assertEqual(self.state()["a"].rstrip("\n"), "é\nno")
        (self.folder / FILE).write_bytes(text.encode("cp1252"))
        self.refused("save the file as UTF-8", "check", FILE)
