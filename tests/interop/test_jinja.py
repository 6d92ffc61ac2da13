"""Our templates against real Jinja2: the same text, or an error from both."""
import json
import os
import random
import subprocess
import tempfile
import unittest
import warnings
from pathlib import Path

import jinja2

import jinja_grammar

SEED = int(os.environ.get("OA_TEST_SEED", "1"))
COUNT = 4000
VARIABLES = {**jinja_grammar.VARIABLES, "v": 1, "w": "w"}


def refuse_undefined(value):
    raise jinja2.UndefinedError("a list holds an undefined value")


def as_json(value):
    """A difference that we intend: a list or a map prints as JSON."""
    if isinstance(value, (list, tuple, dict)):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"),
                          default=refuse_undefined)
    return value


JINJA = jinja2.Environment(undefined=jinja2.StrictUndefined, keep_trailing_newline=True,
                           finalize=as_json, optimized=False)
# Ours is for a model to read, so it escapes nothing for HTML or ASCII.
JINJA.filters["tojson"] = lambda value, indent=None: json.dumps(
    value, ensure_ascii=False, sort_keys=True, indent=indent)


def theirs(template, environment=JINJA):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return {"text": environment.from_string(template).render(VARIABLES)}
    except Exception as error:  # Jinja passes on whatever Python raises
        return {"error": repr(error)}


def ours(templates, folder=None):
    program = os.path.join(os.environ["OA_BUILD"], "tests", "interop", "render_templates")
    lines = "".join(json.dumps({"template": t, "variables": VARIABLES, "folder": folder}) + "\n"
                    for t in templates)
    done = subprocess.run([program], input=lines.encode(), stdout=subprocess.PIPE, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def is_documented_difference(mine):
    """Our integers have 64 bits, and we report an undefined item where it arises, not at use."""
    return any(cause in mine.get("error", "")
               for cause in ("fit in 64 bits", "found no item", "has no such item"))


FILES = {"a": "A{{ v }}\n", "blank": "B\r\n\r\n", "empty": "", "sets": "{% set v = 2 %}{{ v }}",
         "item": "{{ x }}{{ loop.index if loop is defined }}", "asks": "{{ v is defined }}",
         "sub/w.j2": "W{% include 'a' %}", "sub/z.j2": "Z", "broken": "{% include 'nothing' %}"}
NAMES = [*map(repr, FILES), "'nothing'", "'./a'", "'../a'", "['nothing', 'a', 'sets']",
         "('nothing', 'sub/z.j2')", "['nothing']", "[]", "'a' if v else 'sets'",
         "'a' if not v else 'sets'", "'sub/' ~ w ~ '.j2'", "'sub/' + w + '.j2'", "'sub/' ~ v",
         "['sub/' ~ v, 'sub/z.j2']"]
PLACES = ["<@>{{ v }}", "{% set v = 3 %}@{{ v }}",
          "{% for x in [1, 2] %}{{ loop.first }}@{% endfor %}",
          "{% set t %}@{% endset %}{{ t | upper }}", "{% if v %}@@{% endif %}"]


class JinjaTest(unittest.TestCase):
    def compare(self, generate):
        rng = random.Random(SEED)
        templates = [generate(rng) for _ in range(COUNT)]
        rendered, excused, differences = 0, 0, []
        for template, mine in zip(templates, ours(templates), strict=True):
            real = theirs(template)
            if mine.get("text") == real.get("text"):
                rendered += "text" in real
            elif is_documented_difference(mine):
                excused += 1
            else:
                differences.append(f"{template!r}\n  ours:   {mine}\n  Jinja2: {real}")
        shortest = "\n".join(sorted(differences, key=len)[:10])
        self.assertEqual(len(differences), 0, f"with OA_TEST_SEED={SEED}:\n{shortest}")
        self.assertGreater(rendered, COUNT * 0.7, "too few templates render to show much")
        self.assertLess(excused, COUNT * 0.01)

    def test_expressions(self):
        self.compare(jinja_grammar.expression)

    def test_templates(self):
        self.compare(jinja_grammar.template)

    def test_includes(self):
        """As in Jinja's default, a file's last line end is dropped."""
        templates = [place.replace("@", f" {{%{strip} include {name}{missing}{context} {strip}%}} ")
                     for place in PLACES for name in NAMES for strip in ("", "-")
                     for missing in ("", " ignore missing")
                     for context in ("", " with context", " without context")
                     # Jinja2 writes that one past the `set`, into the page.
                     if not ("endset" in place and "without" in context)]
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "sub").mkdir()
        for name, text in FILES.items():
            (folder / name).write_text(text, newline="")
        environment = JINJA.overlay(loader=jinja2.FileSystemLoader(folder),
                                    keep_trailing_newline=False)
        results = dict(zip(templates, ours(templates, str(folder)), strict=True))
        self.assertEqual([(template, mine) for template, mine in results.items()
                          if mine.get("text") != theirs(template, environment).get("text")], [])
        self.assertGreater(sum("text" in mine for mine in results.values()), len(templates) / 2)
