"""A canned reply never passes for a model's."""
import batches
import support

NOTE = "come from canned replies"
PIPELINE = """
    state: {text: {type: string, default: hi}, reply: {type: string, default: ""}}
    models:
      m: {base_url: "${URL:-}", model: fake, replies: [canned], price: {input: 1, output: 1}}
    entry: ask
    nodes:
      ask: {llm: {model: m, user: "{{ text }}", into: reply}, next: wait}
      wait: {suspend: {accept: [text]}}
"""


class Marked(batches.BatchTest):
    def assert_marked(self, result):
        self.assertIs(result.json["scripted"], True)
        self.assertEqual(list(result.json["usage"]), ["input_tokens", "output_tokens", "cost"])
        self.assertIsNone(result.json["usage"]["cost"])
        self.assertEqual(result.err.count(NOTE), 1)

    def test_run_resume_and_runs_say_so(self):
        self.pipeline(PIPELINE)
        paused = self.run_file(status=3)
        self.assert_marked(paused)
        self.assert_marked(self.oa("resume", support.FILE, paused.json["run_id"], "--signal", "{}"))
        self.assert_marked(self.oa("runs", "--json"))
        self.assertRegex(self.oa("runs").out, r"completed .* scripted\n")

    def test_a_servers_reply_is_not_marked(self):
        self.serve(pipeline=PIPELINE)
        result = self.run_file(status=3)
        self.assertNotIn("scripted", result.json)
        self.assertAlmostEqual(result.json["usage"]["cost"], 15e-6)
        self.assertNotIn(NOTE, result.err)
