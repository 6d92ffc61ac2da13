"""The runner itself: what must fail a case does, and fails no other."""
import os
import pathlib
import subprocess
import tempfile
import unittest

RUNNER = pathlib.Path(os.environ["OA_BUILD"], "tests/conformance/conformance")
GRAPH = """
state: {fields: {n: {type: int, default: 0}, m: {type: int, default: 0}}}
entry: a
edges: [{from: a, to: END}]
"""
NODE = "nodes: {a: {update: {n: 1}}}\n"
EXPECTED = "expected: {final_state: {n: 1, m: 0}}\n"


def run(case, *options, capability="graph-engine", file="a"):
    """Runs a case beside a sound one, and gives the exit status and the output."""
    with tempfile.TemporaryDirectory() as spec:
        for name, text in ((f"{capability}/{file}", case), ("graph-engine/b", NODE + EXPECTED)):
            path = pathlib.Path(spec, name + ".yaml")
            path.parent.mkdir(exist_ok=True)
            path.write_text(GRAPH + text)
        done = subprocess.run([RUNNER, *options, spec], capture_output=True, text=True)
    return done.returncode, done.stdout


class RunnerTest(unittest.TestCase):
    def assert_fails(self, case, why, *options, **where):
        status, output = run(case, *options, **where)
        self.assertIn(why, output)
        self.assertTrue(output.endswith("conformance: 1 passed, 1 failed, 0 skipped\n"), output)
        self.assertEqual(status, 1)

    def test_sound_cases_pass(self):
        status, output = run(NODE + EXPECTED, "--self-test", "all")
        self.assertIn("self-test: 4 expected values altered, 0 survived", output)
        self.assertTrue(output.endswith("conformance: 2 passed, 0 failed, 0 skipped\n"), output)
        self.assertEqual(status, 0)

    def test_wrong_value(self):
        self.assert_fails(NODE + "expected: {final_state: {n: 2, m: 0}}",
                          "expected/final_state/n: expected 2, got 1")

    def test_state_is_exact(self):
        self.assert_fails(NODE + "expected: {final_state: {n: 1}}", "expected/final_state")

    def test_list_is_complete(self):
        self.assert_fails(NODE + "expected: {execution_order: []}", "expected/execution_order")

    def test_unknown_directive(self):
        self.assert_fails("nodes: {a: {dance: true}}", "nodes/a/dance: no node directive")

    def test_unknown_assertion(self):
        self.assert_fails(NODE + "expected: {fine: true}", "expected/fine: no assertion")

    def test_unread_key(self):
        self.assert_fails(NODE + EXPECTED + "colour: {}", "colour: nothing read this key")

    def test_unlisted_invariant(self):
        self.assert_fails(NODE + "invariants: {all_is_well: true}", "neither checked nor listed")

    def test_restatement_needs_its_assertion(self):
        self.assert_fails(NODE + "invariants: {edge_resolution_failure_in_completed_event: true}",
                          "which the case lacks")

    def test_unexpected_error(self):
        self.assert_fails("nodes: {a: {raises: boom}}", "failed unexpectedly")

    def test_a_span_on_the_global_provider_is_seen(self):
        shared = "caller_global_otel_active: true\n" \
                 "langfuse_client: {mode: supplied, provider: global}\n"
        for key in ("no_openarmature_spans_on_global", "no_langfuse_observations_on_global"):
            case = f"{NODE}expected: {{{key}: true}}\n"
            self.assert_fails(case + shared, f"{key}: expected true", capability="observability")
            self.assert_fails(case, "no global provider", capability="observability")

    def test_a_repaired_case_is_counted_apart(self):
        _, output = run(NODE + EXPECTED, capability="pipeline-utilities", file="050")
        self.assertIn("which the case lacks", output)
        _, output = run(NODE + EXPECTED, capability="suspension", file="001")
        self.assertIn("passed: 1 as written, 0 with upstream's corrections, 1 with repairs", output)

    def test_a_newer_file_gets_no_correction(self):
        status, output = run(NODE + EXPECTED, capability="pipeline-utilities", file="026")
        self.assertIn("not corrected, pipeline-utilities", output)
        self.assertIn("passed: 2 as written", output)
        self.assertEqual(status, 0)

    def test_a_case_for_other_capabilities_is_skipped(self):
        wrong = NODE + "expected: {final_state: {}}\nrequires_capability: "
        status, output = run(wrong + "{llm_strict_native_schema: false}")
        self.assertIn("skipped: 0 with an exception, 1 meant for other capabilities", output)
        self.assertEqual(status, 0)
        self.assert_fails(wrong + "{llm_strict_native_schema: true}", "expected/final_state")
        self.assert_fails(wrong + "{telepathy: false}", "capabilities.yaml cannot say")

    def test_absent_keys(self):
        self.assert_fails(NODE + "expected: {final_state: {n: 1, m: 0, absent_keys: [m]}}",
                          "expected/final_state/absent_keys")

    def test_a_log_record_that_must_be_absent(self):
        self.assert_fails("nodes: {a: {emits_log: {message: hi, level: INFO}}}\n"
                          "expected: {log_records_absent: [{body: hi}]}", "a record fits",
                          capability="observability")

    def test_a_payload_on_the_global_provider_is_seen(self):
        key = "no_payload_bearing_langfuse_observations_on_global"
        self.assert_fails(f"{NODE}expected: {{{key}: true}}\ncaller_global_otel_active: true\n"
                          "langfuse_client: {mode: supplied, provider: global}\n"
                          "langfuse_observer: {disable_state_payload: false}",
                          f"{key}: expected true", capability="observability")

    def test_the_innermost_subgraph_wins(self):
        def inner(n):
            return ("{state: {fields: {n: {type: int, default: 0}}}, entry: a, name: inner, "
                    f"nodes: {{a: {{update: {{n: {n}}}}}}}, edges: [{{from: a, to: END}}]}}")
        status, output = run(f"nodes: {{a: {{subgraph: inner}}}}\n{EXPECTED}"
                             f"subgraphs: {{inner: {inner(2)}}}\ncases: [{{subgraph: {inner(1)}}}]")
        self.assertEqual(status, 0, output)

    def test_malformed_file(self):
        self.assert_fails("nodes: {", "line")

    def test_capability_without_a_driver(self):
        self.assert_fails(NODE + EXPECTED, "no driver", capability="telepathy")

    def test_hang(self):
        self.assert_fails("nodes: {a: {sleep_ms: 600000}}", "timed out", "--timeout", "10")

    def test_self_test_finds_a_case_that_asserts_nothing(self):
        status, output = run(NODE, "--self-test", "1")
        self.assertIn("SURVIVED graph-engine/a", output)
        self.assertEqual(status, 1)

    def test_hold_misses_the_listed_cases(self):
        status, output = run(NODE + EXPECTED, "--hold")
        self.assertIn("REGRESSED graph-engine/001-linear-static-flow\n", output)
        self.assertEqual(status, 1)
