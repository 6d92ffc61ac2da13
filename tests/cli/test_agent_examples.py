"""The examples of an agent and of a map-reduce summary, offline."""
import json

import support

EXAMPLES = support.ROOT / "examples"


class Examples(support.CliTest):
    def test_the_agent_refunds_only_with_approval(self):
        file = EXAMPLES / "agent/pipeline.yaml"
        for decision, reply in (("approve", "on its way"), ("deny", "cannot refund")):
            paused = self.oa("run", file, "--input", '{"request": "It broke"}', status=3).json
            answer = {"signal_id": paused["signal"]["signal_id"], "decision": decision}
            done = self.oa("resume", file, paused["run_id"], "--signal", json.dumps(answer)).json
            self.assertIn(reply, done["state"]["reply"])

    def test_the_summary_has_a_note_for_each_part_in_order(self):
        folder = EXAMPLES / "summary"
        result = self.oa("run", folder / "pipeline.yaml", "--input", f"@{folder}/report.json").json
        self.assertEqual([note.split()[0] for note in result["state"]["notes"]],
                         ["Checkout", "A", "Renewal"])
        self.assertIn("expired certificate", result["state"]["summary"])
