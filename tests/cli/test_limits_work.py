"""Ten times each limit on the work that a pipeline asks for: templates, schemas and runs."""
import json

import capped
from capped import MIB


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
