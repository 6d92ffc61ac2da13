"""Ten times each limit on what a user brings: files, options, templates, schemas and graphs."""
import json

import capped
import support
from capped import MIB

RUN = ("run", support.FILE)


class Inputs(capped.CappedTest):
    def setUp(self):
        super().setUp()
        self.node("{set: {y: 1}}")

    def test_size(self):
        self.sparse("big.json", 640 * MIB)
        for option in ("--input", "--meta-json"):
            self.refused("larger than 64 MiB", *RUN, option, "@big.json")
        self.refused("larger than 64 MiB", "resume", support.FILE, "r", "--signal", "@big.json")

    def test_depth_and_numbers(self):
        for text, message in (("[" * 5120 + "]" * 5120, "nested more than 512 deep"),
                              ("9" * 190, "does not fit in 64 bits"), ("1e3080", "out of range"),
                              ("0." + "1" * 11_000 + "e1", "out of range")):
            self.refused(message, *RUN, "--input", f'{{"x": {text}}}')

    def test_more_values_than_fit_in_memory(self):
        for item in ("0,", "{},", '"a",'):
            items = item * (60 * MIB // len(item))
            (self.folder / "many.json").write_text('{"x": [' + items + "0]}")
            result = self.finish(self.start(*RUN, "--input", "@many.json"), status=2)
            self.assertIn("out of memory", result.err)

    def test_ids(self):
        for option in ("--id", "--session", "--correlation-id"):
            self.refused("512", *RUN, option, "a" * 5120)


class PipelineFiles(capped.CappedTest):
    def test_size(self):
        self.sparse(support.FILE, 160 * MIB)
        self.will_not_load("larger than 16777216 bytes")

    def test_values(self):
        self.write(support.FILE, "description: [" + "0," * 8_000_000 + "]")
        self.will_not_load("1000000 values")

    def test_depth(self):
        for text in ("[" * 5120 + "]" * 5120, "- " * 5120, "{a: " * 1_000_000):
            self.write(support.FILE, text)
            self.will_not_load("512")

    def test_alias_bombs(self):
        for leaf, form in (("[0]", "[{}]"), ("x" * MIB, "[{}]"), ("{k: 0}", "{{<<: [{}]}}")):
            lines = [f"a{i + 1}: &a{i + 1} " + form.format(", ".join([f"*a{i}"] * 10))
                     for i in range(30)]
            self.pipeline(f"a0: &a0 {leaf}", *lines)
            self.will_not_load("alias")

    def test_nested_defaults(self):
        self.node("{set: {y: 1}}", "models: {m: {model: '" + "${A:-" * 160 + "}" * 160 + "'}}")
        self.will_not_load("nested more than 16 deep")

    def test_type_depth(self):
        self.pipeline("state: {x: '" + "list<" * 320 + "int" + ">" * 320 + "'}",
                      "entry: a", "nodes: {a: {set: {x: []}}}")
        self.will_not_load("32")

    def test_graph_depth(self):
        for count in (640, 40_000):
            graphs = [f"  g{i}: {{entry: a, nodes: {{a: {{subgraph: {{graph: g{i + 1}}}}}}}}}"
                      for i in range(count)]
            self.node("{subgraph: {graph: g0}}", "\n".join(
                ["graphs:", *graphs, f"  g{count}: {{entry: a, nodes: {{a: {{call: f}}}}}}"]))
            self.will_not_load("more than 64")

    def test_replies(self):
        self.sparse("replies.json", 640 * MIB)
        self.node("{llm: {model: m, user: hi, into: y}}", "models: {m: {replies: replies.json}}")
        self.will_not_load("replies.json is larger than 67108864 bytes")

    def test_prompt(self):
        self.sparse("prompts/p.j2", 160 * MIB)
        self.node("{llm: {model: m, prompt: {name: p}, into: y}}", "models: {m: {replies: [hi]}}",
                  "prompts: [{dir: prompts}]")
        self.fails("p.j2 is larger than 16777216 bytes")


class Templates(capped.CappedTest):
    def template(self, text):
        self.node(json.dumps({"set": {"y": text}}))

    def test_size(self):
        self.template("{{ x }}" * (2 * MIB))  # ten times would meet the file's own limit first
        self.will_not_load("4194304")

    def test_depth(self):
        for text in ("{{ " + "(" * 2000 + "1" + ")" * 2000 + " }}", "{{ 1" + " + 1" * 2000 + " }}",
                     "{% if x %}" * 2000 + "{% endif %}" * 2000, "{{ " + "not " * 2000 + "1 }}"):
            self.template(text)
            self.will_not_load("200")

    def test_loops(self):
        for text in ("{% for i in range(100000000) %}{% endfor %}",
                     "{% for i in range(100) %}" * 4 + "{% endfor %}" * 4,
                     "{% set a = [x] %}" + "{% set a = [a, a] %}" * 60 + "{{ a }}",
                     "{{ [0] * 100000000 }}", "{{ range(100000000) | list }}"):
            with self.subTest(text[:40]):
                self.template(text)
                self.fails("steps")

    def test_output(self):
        for text in ("{{ x * 640 }}", "{% for i in range(640) %}{{ x }}{% endfor %}",
                     "{{ ('a' * 640) | replace('a', x) }}", "{{ range(640) | join(x) }}",
                     "{% set a = x %}" + "{% set a = a ~ a %}" * 10):
            with self.subTest(text[:40]):
                self.template(text)
                self.fails("67108864", {"x": "a" * MIB})

    def test_arguments(self):
        for text, message in (("1.5 | round(3000)", "0 to 300"),
                              ("x | tojson(1000)", "at most 100"),
                              ("'%9990d' | format(1)", "format")):
            self.template("{{ " + text + " }}")
            self.fails(message)


class Schemas(capped.CappedTest):
    def check(self, schema):
        self.node("{tool: {name: t, arguments: {a: '{{ x }}'}}}", "tools: " + json.dumps(
            {"t": {"command": ["true"], "parameters": {"type": "object", **schema}}}))

    def test_subschemas(self):
        self.check({"allOf": [True] * 999_000})  # ten times, within the file's own limit
        self.will_not_load("100000")

    def test_depth(self):
        chain = {f"d{i}": {"$ref": f"#/$defs/d{i + 1}"} for i in range(10_240)}
        self.check({"$defs": {**chain, "d10240": True}, "$ref": "#/$defs/d0"})
        self.will_not_load("too long a chain")
        steps = {f"d{i}": {"$ref": f"#/$defs/d{i + 1}"} for i in range(20)}
        self.check({"$defs": {**steps, "d20": {"items": {"$ref": "#/$defs/d0"}}},
                    "properties": {"a": {"$ref": "#/$defs/d0"}}})
        self.fails("1024", {"x": json.loads("[" * 500 + "]" * 500)})

    def test_work(self):
        tree = {f"d{i}": {"allOf": [{"$ref": f"#/$defs/d{i + 1}"}] * 2} for i in range(40)}
        self.check({"$defs": {**tree, "d40": {}}, "$ref": "#/$defs/d0"})
        self.fails("steps")

    def test_patterns(self):
        for pattern, text in (("^(a+)+$", "a" * 100 + "!"), ("^(a|b)*$", "a" * 20 * MIB)):
            self.check({"properties": {"a": {"pattern": pattern}}})
            self.fails("needs too much work", {"x": text})

    def test_violations(self):
        self.check({"properties": {"a": {"items": {"type": "string"}}}})
        self.fails("/a/0: has the type integer", {"x": [0] * 10_000})


class Runs(capped.CappedTest):
    def test_steps(self):
        self.node("{set: {y: 1}, next: a}")
        error = self.fails("10000", None, "--store", ":memory:")
        self.assertEqual(error["category"], "step_limit_exceeded")

    def test_traced_spans(self):
        self.node("{set: {y: 1}, next: a}")
        self.fails("only the first 20000 are kept", None, "--max-steps", 200_000, "--store", "none",
                   "--trace")

    def test_a_field_that_is_put_inside_itself(self):
        self.node("{set: {x: '{{ [x] }}'}, next: a}")
        self.assertEqual(self.fails("more than 500 deep")["category"], "state_validation_error")

    def test_a_field_that_doubles(self):
        self.node("{set: {x: '{{ [x, x] }}'}, next: a}")
        self.fails("10000000 steps", {"x": "a" * MIB})

    def test_fan_out(self):
        self.node("{fan_out: {graph: g, count: 100000000, collect_field: n, target_field: y}}",
                  "graphs: {g: {state: {n: {type: int, default: 0}}, entry: a,"
                  " nodes: {a: {set: {n: 1}}}}}")
        self.assertEqual(self.fails("10000000")["category"], "fan_out_invalid_count")

    def test_a_list_that_is_appended_to_itself(self):
        self.pipeline("state: {x: {type: list, default: [0], reducer: append}}", "output: []",
                      "entry: a", "nodes: {a: {set: {x: '{{ x }}'}, next: a}}")
        self.fails("10000000 items", None, "--store", ":memory:")

    def test_dimensions(self):
        self.node("{embed: {model: m, input: [a], config: {dimensions: 163840}, into: y}}",
                  "models: {m: {api: scripted}}")
        self.fails("16384")
