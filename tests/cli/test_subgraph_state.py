"""The fields that a subgraph shares with its parent, also across a migration."""
import support
from support import FILE

SHARING = """
    state:
      text: {type: string, default: kept}
      loose: {type: any, default: null}
      log: {type: list, default: [old], reducer: append}
      all: {type: list, default: []}
    graphs:
      inner:
        state:
          text: {type: string, default: ""}
          loose: {type: string, default: own}
          log: {type: list, default: [], reducer: append}
        entry: work
        nodes: {work: {set: SET}}
    entry: top
    nodes: {top: NODE}
"""
PAYING = """
    name: paying
    state: {amount: int, paid: {type: int, default: 0}}
    output: [paid]
    graphs:
      middle:
        state: {sum: int, paid: {type: int, default: 0}}
        entry: down
        nodes: {down: {subgraph: {graph: review, inputs: {due: sum}}}}
      review:
        state: {due: int, fee: {type: int, default: 2}, paid: {type: int, default: 0}}
        entry: reduce
        nodes:
          reduce: {set: {due: "{{ due - 10 }}"}, next: wait}
          wait: {suspend: {}, next: pay}
          pay: {set: {paid: "{{ due + fee }}"}}
    entry: top
    nodes: {top: {subgraph: {graph: middle, inputs: {sum: amount}}}}
"""
TO_CENTS = 'set: {amount: "{{ amount * 100 }}"}'


class Sharing(support.CliTest):
    def after(self, node, writes="{log: [new]}", given=None):
        self.pipeline(SHARING.replace("NODE", node).replace("SET", writes))
        return self.state(given)

    def test_a_field_that_a_subgraph_does_not_write_stays_as_it_was(self):
        for keys in ("", ", inputs: {loose: text}"):
            state = self.after(f"{{subgraph: {{graph: inner{keys}}}}}")
            self.assertEqual((state["text"], state["log"]), ("kept", ["old", "new"]))

    def test_it_reads_the_parents_value_where_that_fits(self):
        node, writes = "{subgraph: {graph: inner}}", '{text: "{{ text }} {{ loose }}"}'
        self.assertEqual(self.after(node, writes)["text"], "kept own")
        self.assertEqual(self.after(node, writes, {"loose": "given"})["text"], "kept given")

    def test_with_outputs_it_starts_from_its_own_default(self):
        state = self.after("{subgraph: {graph: inner, outputs: {text: text}}}",
                           '{text: "{{ text }}!"}')
        self.assertEqual(state["text"], "!")

    def test_instances_and_branches_share_nothing_by_name(self):
        for node in ("{fan_out: {graph: inner, count: 2, collect_field: text, target_field: all}}",
                     "{branches: {one: {graph: inner}}}"):
            state = self.after(node, "{text: changed, log: [new]}")
            self.assertEqual((state["text"], state["log"]), ("kept", ["old"]))

    def test_a_failed_instance_may_not_blank_an_extra_output(self):
        node = ("{fan_out: {graph: inner, count: 1, collect_field: text, target_field: all, "
                "extra_outputs: {loose: loose}, instance_middleware: {on_failure: {set: %s}}}}")
        failing = '{text: "{{ 1 // 0 }}"}'
        self.assertEqual(self.after(node % "{text: x, loose: y}", failing)["loose"], "y")
        self.pipeline(SHARING.replace("NODE", node % "{text: x}").replace("SET", failing))
        self.refused('must set "loose", or a failed instance would write null', "check", FILE)


class Migrating(support.CliTest):
    def pause(self, text=PAYING):
        self.pipeline(text)
        self.run_file({"amount": 60}, "--id", "r", status=3)

    def upgrade(self, text, *steps):
        self.pipeline(text, f"version: {len(steps) + 1}\nmigrations:",
                      *[f"- {{from: {i}, to: {i + 1}, {step}}}" for i, step in enumerate(steps, 1)])

    def paid(self):
        self.assertIn("1 of 1", self.oa("check", FILE, "--store", ".oa/store.db").out)
        return self.oa("resume", FILE, "r", "--signal", "{}").json["state"]["paid"]

    def test_a_copy_two_graphs_down_is_converted_from_its_own_value(self):
        self.pause()
        self.upgrade(PAYING, TO_CENTS)
        self.assertEqual(self.paid(), 5000 + 2)

    def test_a_subgraphs_own_fields_and_nodes_are_changed_under_graphs(self):
        self.pause()
        self.upgrade(PAYING.replace("wait", "decide").replace("down", "inwards"),
                     TO_CENTS + ', graphs: {review: {set: {fee: "{{ fee * 100 }}"}}}',
                     "graphs: {review: {rename_nodes: {wait: decide}}, "
                     "middle: {rename_nodes: {down: inwards}}}")
        self.assertEqual(self.paid(), 5000 + 200)

    def test_a_field_that_is_renamed_everywhere_twice(self):
        alike = PAYING.replace("sum", "amount").replace("due", "amount")
        self.pause(alike)
        self.upgrade(alike.replace("amount", "total"),
                     'set: {cents: "{{ amount * 100 }}"}, drop: [amount]',
                     'set: {total: "{{ cents }}"}, drop: [cents]')
        self.assertEqual(self.paid(), 5000 + 2)

    def test_a_copy_that_cannot_be_traced_is_refused_until_the_file_says(self):
        self.pause()
        renamed = PAYING.replace("amount", "cents")
        step = 'set: {cents: "{{ amount * 100 }}"}, drop: [amount]'
        self.upgrade(renamed, step)
        self.assertIn('cannot tell what "due" should become in the graph "review"',
                      self.oa("check", FILE, "--store", ".oa/store.db", status=1).out)
        self.upgrade(renamed, step + ', graphs: {review: {set: {due: "{{ due * 100 }}"}}}')
        self.assertEqual(self.paid(), 5000 + 2)

    def test_a_fan_outs_saved_results_are_made_again_if_their_field_changes(self):
        text = """
            state: {xs: {type: list, default: [1, 0]}, ys: {type: list, default: []}}
            output: [ys]
            graphs:
              one:
                state: {x: int, y: {type: int, default: 0}}
                entry: work
                nodes: {work: {set: {y: "{{ WORK }}"}}}
            entry: each
            nodes:
              each:
                fan_out: {graph: one, items_field: xs, item_field: x, collect_field: y,
                          target_field: ys, concurrency: 1}
        """
        for run, field, expected in (("a", "ys", [5000, 5000]), ("b", "xs", [50, 5000])):
            self.pipeline(text.replace("WORK", "50 // x"))
            self.run_file({}, "--id", run, status=1)
            self.upgrade(text.replace("WORK", "5000"), f'set: {{{field}: "{{{{ {field} }}}}"}}')
            self.assertEqual(self.oa("resume", FILE, run).json["state"]["ys"], expected)
