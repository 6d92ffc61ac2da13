"""`oa init`: what it writes runs, with the commands that it prints."""
import csv
import shlex

import support
from servers import ModelServer

STARTERS = support.ROOT / "starters"


class Init(support.CliTest):
    def follow(self, printed):
        for words in (shlex.split(line) for line in printed.partition("Try:\n")[2].splitlines()):
            if words[0] == "cd":
                self.folder /= words[-1]
            elif words[0] == "oa":
                self.oa(*words[1:])

    def test_each_kind_runs_at_once_and_meets_its_cases(self):
        top = self.folder
        kinds = sorted(path.name for path in STARTERS.iterdir())
        self.assertEqual(kinds, ["agent", "classify", "extract", "rag"])
        for kind in kinds:
            with self.subTest(kind):
                self.folder = top
                self.follow(self.oa("init", kind, f"new folder/{kind}").out)
                for file in (STARTERS / kind).iterdir():
                    self.assertEqual((self.folder / file.name).read_bytes(), file.read_bytes())
                first_line = (self.folder / "pipeline.yaml").read_text().splitlines()[0]
                self.assertEqual((self.folder / first_line.partition("$schema=")[2]).read_text(),
                                 self.oa("schema").out)
                _, *rows = csv.reader((self.folder / "results.csv").read_text().splitlines())
                self.assertEqual(len(rows), 3)
                for _, _, expected, result, *_ in rows:
                    self.assertIn(expected or '"supplier":null', result)
                evaluation, = self.oa("evals", "--json").lines
                self.assertEqual({check["mean"] for check in evaluation["checks"].values()}, {1})

    def test_a_server_takes_over_from_the_canned_replies(self):
        self.oa("init")
        server = self.enterContext(ModelServer('{"team": "support", "urgent": true}'))
        self.env["OPENAI_BASE_URL"] = server.url
        result = self.oa("run", "pipeline.yaml", "--input", "@input.json").json
        self.assertEqual(result["state"], {"ticket": {"team": "support", "urgent": True}})
        self.assertNotIn("scripted", result)

    def test_it_overwrites_nothing_and_leaves_nothing_half_done(self):
        self.write("system.md", "Mine")
        self.refused("system.md exists already, so nothing was written", "init", "agent")
        self.refused("Not a directory", "init", "agent", "system.md")
        self.refused('unknown kind "agnet"; did you mean "agent"?', "init", "agnet", "new")
        self.assertEqual({path.name: path.read_text() for path in self.folder.iterdir()},
                         {"system.md": "Mine"})
