"""`set`, reducers, the composite nodes, the keys that wrap any node, and `oa graph`."""
import support
from support import FILE

GRAPHS = """
    graphs:
      invert:
        state:
          x: {type: int, default: 1}
          scale: {type: int, default: 12}
          y: {type: any, default: null}
        entry: divide
        nodes:
          divide: {set: {y: "{{ scale // x }}"}}
    state:
      n: {type: int, default: 2}
      a: {type: any, default: null}
      b: {type: any, default: null}
      xs: {type: list<int>, default: [1, 2, 3]}
      ys: {type: list, default: [], reducer: append}
      errors: {type: list, default: [], reducer: append}
    entry: top
"""


class Nodes(support.CliTest):
    def top(self, node):
        self.pipeline(GRAPHS, f"nodes: {{top: {{{node}}}}}")

    def fan_out(self, keys):
        self.top(f"fan_out: {{graph: invert, collect_field: y, target_field: ys, {keys}}}")

    def test_templates_keep_types_and_render_data_once(self):
        self.pipeline("""
            state: {given: any, out: {type: dict, default: {}}}
            output: [out]
            entry: a
            nodes:
              a:
                set:
                  out:
                    same: " {{ given }} "
                    text: "is {{ given }}"
                    nested: [no, 1.0, {inner: "{{ given.items }}"}, "${HOME}"]
        """)
        out = self.state({"given": {"items": "{{ 1 }}"}})["out"]
        self.assertEqual(out["same"], {"items": "{{ 1 }}"})
        self.assertRegex(out["text"], r'^is \{"items": ?"\{\{ 1 \}\}"\}$')
        self.assertEqual(out["nested"], ["no", 1.0, {"inner": "{{ 1 }}"}, "${HOME}"])

    def test_writes_go_through_reducers_and_anchors_work(self):
        self.pipeline("""
            state:
              last: &list {type: list, default: [1, 2], reducer: {bounded_append: {max_len: 2}}}
              byid: {<<: *list, default: [{id: 1}], reducer: {merge_by_key: {key: id}}}
            entry: a
            nodes: {a: {set: {last: [3], byid: [{id: 1, v: 2}]}}}
        """)
        self.assertEqual(self.state(), {"last": [2, 3], "byid": [{"id": 1, "v": 2}]})

    def test_a_failing_template_names_its_place_and_node(self):
        self.top('set: {a: "{{ b.missing }}"}')
        error = self.error({"b": {}})
        self.assertEqual((error["category"], error["node"]), ("node_exception", "top"))
        self.assertIn(f"{FILE}:18:24", error["message"])

    def test_a_wrong_type_fails_the_run(self):
        self.top("set: {n: two}")
        self.assertEqual(self.error()["category"], "state_validation_error")

    def test_subgraph(self):
        self.top("subgraph: {graph: invert, inputs: {x: n}, outputs: {a: y}}")
        self.assertEqual(self.state()["a"], 6)

    def test_a_detached_subgraph_has_a_trace_of_its_own(self):
        self.top("subgraph: {graph: invert, detached: true}")
        self.assertEqual(self.run_file({}, "--trace").err.count("detached trace"), 1)

    def test_fan_out_over_items(self):
        self.fan_out("items_field: xs, item_field: x, inputs: {scale: n}, count_field: n, "
                     "concurrency: null, extra_outputs: {a: x}")
        result = self.run_file({"n": 6}, "--trace")
        state = result.json["state"]
        self.assertEqual((state["ys"], state["n"]), ([6, 3, 2], 3))
        self.assertIn("top[2]", result.err)

    def test_fan_out_by_count(self):
        self.fan_out('count: "{{ n }}", concurrency: "{{ n + 1 }}"')
        self.assertEqual(self.state()["ys"], [12, 12])
        self.assertEqual(self.error({"n": 0})["category"], "fan_out_empty")
        self.fan_out("count: 0, on_empty: noop")
        self.assertEqual(self.state()["ys"], [])

    def test_fan_out_error_policies(self):
        items = "items_field: xs, item_field: x"
        self.fan_out(items)
        self.assertEqual(self.error({"xs": [1, 0]})["node"], "top")
        self.fan_out(f"{items}, error_policy: collect, errors_field: errors")
        state = self.state({"xs": [1, 0, 3]})
        self.assertEqual((state["ys"], state["errors"][0]["fan_out_index"]), ([12, 4], 1))
        self.fan_out(f"{items}, instance_middleware: {{on_failure: {{set: {{y: -1}}}}}}")
        self.assertEqual(self.state({"xs": [1, 0, 3]})["ys"], [12, -1, 4])

    def test_branches(self):
        branches = """one: {graph: invert, outputs: {a: y}},
            two: {graph: invert, inputs: {x: n}, outputs: {b: y}, when: n != 5}"""
        self.top(f"branches: {{{branches}}}")
        self.assertEqual([self.state({"n": n})["b"] for n in (3, 5)], [4, None])
        self.run_file({"n": 0}, status=1)
        self.top(f"branches: {{{branches}, error_policy: collect, errors_field: errors}}")
        state = self.state({"n": 0})
        self.assertEqual((state["a"], state["errors"][0]["branch_name"]), (12, "two"))

    def test_metadata_outlasts_a_caught_failure(self):
        self.top('subgraph: {graph: invert, inputs: {x: n}}, metadata: {size: "{{ n }}"}, '
                 'on_failure: {set: {a: "{{ error.category }} in {{ error.node }}"}}')
        result = self.run_file({"n": 0}).json
        self.assertEqual((result["state"]["a"], result["metadata"]),
                         ("node_exception in top", {"size": 0}))

    def test_graph_draws_mermaid_with_names_as_text(self):
        self.pipeline("""
            state: {n: int}
            graphs: {"direction TB:": {entry: end, nodes: {end: {call: f}}}}
            entry: a "b"
            nodes:
              a "b":
                subgraph: {graph: "direction TB:"}
                next: [{if: n < 1, to: a "b"}, {to: END}]
        """)
        node = "n0_a_x20_x22b_x22"
        self.assertEqual([line.strip() for line in self.oa("graph", FILE).out.splitlines()], [
            "flowchart TD", f"START0([START]) --> {node}", f'{node}[["a #34;b#34;"]]',
            f'{node} -->|"n #60; 1"| {node}', f'{node} -->|"otherwise"| END0', "END0([END])",
            f'{node} -.->|"subgraph"| G1', 'subgraph G1 ["#100;irection TB#58;"]',
            "START1([START]) --> n1_end", 'n1_end["end"]', "n1_end --> END1", "END1([END])", "end"])
