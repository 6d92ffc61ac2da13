"""Holds packaging/pipeline.schema.json to what the loader's tables give, and to the examples."""
import json
import re
import subprocess
import unittest

from pages import BUILD, PAGES, ROOT, blocks, is_pipeline

PUBLISHED = (ROOT / "packaging/pipeline.schema.json").read_text("utf-8")
SCHEMA = json.loads(PUBLISHED)


def keys_in(part):
    """Yields (name, schema) for the keys of every map, but for that of {file: PATH}."""
    if isinstance(part, dict):
        if part.get("required") != ["file"]:
            yield from part.get("properties", {}).items()
        for inner in part.values():
            yield from keys_in(inner)


def validate(text):
    return subprocess.run([BUILD / "tests/docs/validate_yaml", json.dumps(SCHEMA), text],
                          stdout=subprocess.PIPE, encoding="utf-8")


class PipelineSchema(unittest.TestCase):
    maxDiff = None

    def test_the_published_copy_is_current(self):
        self.assertTrue(
            subprocess.check_output([BUILD / "oa", "schema"], encoding="utf-8") == PUBLISHED,
            "run: build/oa schema > packaging/pipeline.schema.json")

    def test_every_key_is_described(self):
        self.assertEqual([], [name for name, key in keys_in(SCHEMA) if not key.get("description")])

    def test_no_table_of_the_loader_is_left_out(self):
        """Each must be reachable from the file's own, through a `map` or `items`."""
        described = {name for name, _ in keys_in(SCHEMA)}
        source = "".join(path.read_text("utf-8") for path in ROOT.glob("src/pipeline/**/*.[ch]"))
        names = {name for table in re.findall(r"oa__key_rule \w+\[\] = (.*?)};", source, re.DOTALL)
                 for name in re.findall(r'{"(\w+)",', table)}
        names |= set(re.findall(r'#define \w+_RULE[\s\\{]+"(\w+)",', source))  # shared rows
        self.assertEqual(names, described)

    def test_every_example_fits(self):
        texts = {str(path): path.read_text("utf-8") for folder in ("examples", "starters")
                 for path in ROOT.glob(f"{folder}/**/*.yaml")}
        texts |= {f"{page}:{block.line}": block.text for page in PAGES
                  for block in blocks(page.read_text("utf-8")) if block.language == "yaml"}
        pipelines = {place: text for place, text in texts.items() if is_pipeline(text)}
        self.assertIn(str(ROOT / "examples/triage/pipeline.yaml"), pipelines)
        for place, text in pipelines.items():
            with self.subTest(place):
                result = validate(text)
                self.assertEqual(result.returncode, 0, result.stdout)

    def test_mistakes_do_not_fit(self):
        example = (ROOT / "examples/triage/pipeline.yaml").read_text("utf-8")
        for right, wrong in (("entry: classify", ""), ("into:", "onto:"), ("append", "apend"),
                             ("max_attempts: 3", "max_attempts: 0"), ("0.15", "cheap"),
                             ("next: note", "set: {}"), ("{to: END}", "{if: x}"),
                             ("command:", "mcp:")):
            with self.subTest(wrong):
                self.assertEqual(validate(example.replace(right, wrong)).returncode, 1)
