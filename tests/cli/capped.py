"""Runs `oa` with 512 MiB of address space, for tests that give it ten times a limit.

"Quickly" is a cap on processor time, which a busy machine does not use up.
"""
import re
import unittest

import support

KIB, MIB = 1 << 10, 1 << 20
CPU_SECONDS = 20
SANITIZED = re.search(r"^OA_SANITIZE:STRING=.", (support.OA.parent / "CMakeCache.txt").read_text(),
                      re.M)


@unittest.skipIf(SANITIZED, "a sanitizer needs more address space than the cap")
class CappedTest(support.CliTest):
    launcher = ("prlimit", f"--as={512 * MIB}", f"--cpu={CPU_SECONDS}", "--core=0")

    def sparse(self, name, size, start=""):
        with self.write(name, start).open("r+b") as file:
            file.truncate(size)

    def node(self, body, *more):
        """A pipeline of the one node `a`, with the fields `x` and `y`."""
        self.pipeline("state: {x: {type: any, default: null}, y: {type: any, default: null}}",
                      "output: [y]", *more, "entry: a", f"nodes: {{a: {body}}}")

    def will_not_load(self, message):
        self.refused(message, "check", support.FILE)

    def fails(self, message, given=None, *words):
        result = self.run_file(given, *words, status=1)
        self.assertIn(message, result.err)
        return result.json["error"]
