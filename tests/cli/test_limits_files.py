"""Ten times each limit on what a user brings: files and options."""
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
                              ("9" * 3080, "out of range"), ("1e3080", "out of range"),
                              ("0." + "1" * 11_000 + "e1", "out of range")):
            self.refused(message, *RUN, "--input", f'{{"x": {text}}}')

    def test_more_values_than_fit_in_memory(self):
        for item in ("0.5,", '{"":0},', '"a",'):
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
        self.refused("p.j2 is larger than 16777216 bytes", "run", support.FILE)
