"""What a user gives in another encoding is refused with its line, and never repaired unasked."""
import os

import support

PIPELINE = """
    state: {text: {type: string, default: ""}}
    models: {m: {replies: replies.json}}
    entry: ask
    nodes:
      ask: {suspend: {accept: [text]}, next: say}
      say: {llm: {model: m, user: "{{ text }}", into: text}}
"""


class Encodings(support.CliTest):
    def setUp(self):
        super().setUp()
        self.pipeline(PIPELINE)
        self.write("replies.json", '["Grüße"]')
        (self.folder / "old.json").write_bytes('{\n"text": "Grüße"}'.encode("cp1252"))

    def test_input_and_metadata(self):
        for option in ("--input", "--meta-json"):
            self.refused("old.json: invalid JSON at line 2, column 12: this is not UTF-8",
                         "run", support.FILE, option, "@old.json")
        self.refused("is not UTF-8", "run", support.FILE, "--meta",
                     os.fsdecode(b"tenant=M\xfcller"))

    def test_signal(self):
        run = self.run_file(status=3).json["run_id"]
        self.refused("line 2, column 12", "resume", support.FILE, run, "--signal", "@old.json")
        done = self.oa("resume", support.FILE, run, "--signal", '{"text": "Grüße"}')
        self.assertEqual(done.json["state"], {"text": "Grüße"})

    def test_replies(self):
        (self.folder / "replies.json").write_bytes('[\n"Grüße"]'.encode("cp1252"))
        result = self.refused("replies.json: line 2, column 4", "check", support.FILE)
        self.assertIn("save the file as UTF-8", result.err)
