"""What the tests of `oa eval` share."""
import json

import support
from servers import ModelServer
from support import FILE

SHOUT = """
    name: shout
    state: {text: string, reply: {type: string, default: ""}}
    output: [reply]
    models:
      main: {base_url: "${URL}", model: small, price: {input: 1000, output: 0}}
      grader: {base_url: "${URL}", model: grader, price: {input: 2000, output: 0}}
    entry: ask
    nodes:
      ask: {llm: {model: main, user: "{{ text }}", into: reply}}
"""
RIGHT = "checks:\n  right: reply == case.wanted"
JUDGE = "  kind: {judge: {model: grader, input: '{{ reply }}', rubric: It is kind.}}"


class EvalTest(support.CliTest):
    """The model repeats its prompt in capitals, but `bad` gets them wrong. A call costs 0.01, and
    a judge's 0.02."""

    def setUp(self):
        super().setUp()
        self.model = self.enterContext(ModelServer(lambda body: self.answer(body)))
        self.env["URL"] = self.model.url
        self.pipeline(SHOUT, RIGHT)
        self.cases(8)

    def answer(self, body):
        text = body["messages"][-1]["content"]
        if body["model"] == "grader":
            return json.dumps({"reason": "marker-reason", "score": int("T1" not in text)})
        return text if body["model"] == "bad" else text.upper()

    def cases(self, count, first=0):
        self.write("cases.csv", "id,text,wanted,tenant\n" + "".join(
            f"c{n},t{n},T{n},{'ab'[n % 2]}\n" for n in range(first, count)))

    def eval(self, *words, cases="cases.csv", status=0):
        return self.oa("eval", FILE, cases, *words, status=status)

    def figures(self, *words, **options):
        return self.eval("--json", *words, **options).json

    def means(self, *words, **options):
        return {name: check["mean"]
                for name, check in self.figures(*words, **options)["checks"].items()}

    def calls(self, model="small"):
        return sum(body["model"] == model for body in self.model.bodies)
