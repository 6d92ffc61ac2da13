"""What the tests of `oa show` and `oa fork` share: a pipeline with every kind of nesting."""
import support
from batches import text_of
from servers import ModelServer
from support import FILE

NESTED = """
    state:
      text: string
      words: {type: list, default: [a, b, c]}
      first: {type: string, default: ""}
      checked: {type: string, default: ""}
      notes: {type: list, default: [], reducer: append}
      left: {type: string, default: ""}
      last: {type: string, default: ""}
    graphs:
      checking:
        state:
          first: string
          draft: {type: string, default: ""}
          checked: {type: string, default: ""}
        entry: write
        nodes:
          write: {llm: {model: m, user: "write {{ first }}", into: draft}, next: check}
          check: {llm: {model: m, user: "check {{ draft }}", into: checked}}
      noting:
        state:
          word: {type: string, default: w}
          twice: {type: string, default: ""}
          note: {type: string, default: ""}
        entry: double
        nodes:
          double: {set: {twice: "{{ word }}{{ word }}"}, next: note}
          note: {llm: {model: m, user: "note {{ twice }}", into: note}}
      siding:
        state: {side: {type: string, default: ""}}
        entry: aside
        nodes: {aside: {set: {side: L}}}
    entry: begin
    nodes:
      begin: {llm: {model: m, user: "begin {{ text }}", into: first}, next: review}
      review:
        subgraph: {graph: checking, inputs: {first: first}, outputs: {checked: checked}}
        next: each
      each:
        fan_out: {graph: noting, items_field: words, item_field: word, collect_field: note,
                  target_field: notes}
        next: both
      both:
        branches: {one: {graph: siding, outputs: {left: side}}}
        next: finish
      finish: {llm: {model: m, user: "finish {{ checked }}", into: last}}
"""


def path_of(step):
    """Such as each[2]/note."""
    levels = [at["node"] + (f"[{at.get('branch', at['index'])}]" if "index" in at else "")
              for at in step["place"]]
    return "/".join([*levels, step["node"]])


class HistoryTest(support.CliTest):
    def serve(self, *parts, answer=lambda text: f"<{text}>"):
        self.model = self.enterContext(ModelServer(lambda body: answer(text_of(body))))
        self.pipeline(f"""
            models:
              m: {{base_url: "{self.model.url}", model: x, price: {{input: 1000, output: 1000}},
                  retry: {{max_attempts: 1}}}}""", *parts)

    def asked(self):
        """What the model has been sent since this was last called."""
        seen = getattr(self, "seen", 0)
        self.seen = len(self.model.bodies)
        return [text_of(body) for body in self.model.bodies[seen:]]

    def edit(self, old, new):
        text = (self.folder / FILE).read_text()
        self.assertIn(old, text)
        (self.folder / FILE).write_text(text.replace(old, new))

    def history(self, run="r"):
        return self.oa("show", run, "--json").json

    def steps(self, run="r"):
        return {path_of(step): step for step in self.history(run)["steps"] if "node" in step}

    def fork(self, node, *words, run="r", status=0):
        return self.oa("fork", FILE, run, "--from", node, *words, status=status)
