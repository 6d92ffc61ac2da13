"""What the tests of `oa batch` share: a pipeline that asks a model once a row, and its output."""
import csv
import json
import shlex

import servers
import support

ROWS, OUT = "rows.csv", "out.jsonl"
PRICE = "price: {input: 50000, output: 100000}"  # so that a call of the model server costs 1
ASKING = """
    state: {text: string, reply: {type: string, default: ""}}
    output: [reply]
    models:
      m: {base_url: "${URL}", model: fake, api_key_env: KEY, retry: {max_attempts: 1}, MORE}
    entry: ask
    nodes:
      ask: {llm: {model: m, user: "{{ text }}", into: reply}}
"""


def text_of(body):
    return body["messages"][-1]["content"]


def shout(body):
    return text_of(body).upper()


class BatchTest(support.CliTest):
    def serve(self, reply=shout, more="", pipeline=ASKING):
        """`more` has keys for the model."""
        self.server = self.enterContext(servers.ModelServer(reply))
        self.env["URL"] = self.server.url
        self.pipeline(pipeline.replace(", MORE", more and f", {more}"))

    def answer(self, reply):
        self.server.replies = [reply]

    def asked(self):
        """The texts that the model has been sent since the last call of this, sorted."""
        texts = sorted(map(text_of, self.server.bodies))
        self.server.requests.clear()
        return texts

    def texts(self, *texts):
        self.write(ROWS, "".join(f"{text}\n" for text in ("text", *texts)))

    def command(self, *words, rows=ROWS, output=OUT):
        return ("batch", support.FILE, rows, "--output", output, *words)

    def batch(self, *words, status=0, **files):
        result = self.oa(*self.command(*words, **files), status=status)
        self.assertEqual(result.out, "")
        return result

    def follow(self, result, start, status=0):
        """Runs the command that `oa` suggested."""
        line = next(line for line in result.err.splitlines() if line.startswith(f"  oa {start}"))
        return self.oa(*shlex.split(line)[1:], status=status)

    def lines(self, name=OUT):
        with (self.folder / name).open(encoding="utf-8") as file:
            return list(map(json.loads, file))

    def table(self, name):
        with (self.folder / name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.reader(file))

    def statuses(self):
        return [line["status"] for line in self.lines()]

    def replies(self):
        return [line["state"].get("reply") for line in self.lines()]
