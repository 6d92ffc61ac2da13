"""Holds packaging/pipeline.schema.json to the loader's tables of keys, and to the examples."""
import itertools
import json
import re
import subprocess
import unittest

from pages import BUILD, PAGES, ROOT, blocks, is_pipeline

SCHEMA = json.loads((ROOT / "packaging/pipeline.schema.json").read_text("utf-8"))
MAPS = {name: part for name, part in {"the file": SCHEMA, **SCHEMA["definitions"]}.items()
        if "properties" in part}
SOURCES = {path.name: path.read_text("utf-8") for path in ROOT.glob("src/pipeline/**/*.c")}


def keys_in(table):
    """As a set of (name, whether it is required)."""
    return frozenset((name, "OA__REQUIRED" in rest)
                     for name, rest in re.findall(r'\{"(\w+)",([^}]*)\}', table))


def loader_tables():
    tables = [table for source in SOURCES.values()
              for table in re.findall(r"oa__key_rule \w+\[\] = (.*?);", source, re.DOTALL)]
    # A node's table is built from the table of kinds.
    return {*map(keys_in, tables), keys_in(SOURCES["node.c"])}


def schema_keys(part):
    return frozenset((name, name in part.get("required", ())) for name in part["properties"])


def validate(text):
    return subprocess.run([BUILD / "tests/docs/validate_yaml", json.dumps(SCHEMA), text],
                          stdout=subprocess.PIPE, encoding="utf-8")


class PipelineSchema(unittest.TestCase):
    maxDiff = None

    def test_it_has_the_keys_of_the_loader(self):
        """The loader reads each map with one table, or with two."""
        tables = loader_tables()
        described = {schema_keys(part): name for name, part in MAPS.items()}
        pairs = [pair for pair in itertools.product(tables, tables)
                 if pair[0] | pair[1] in described]
        self.assertEqual([], [sorted(table) for table in tables.difference(*pairs)],
                         "packaging/pipeline.schema.json has no map with these keys")
        self.assertEqual([], [name for keys, name in described.items()
                              if not any(one | other == keys for one, other in pairs)],
                         "the loader has no table for these")

    def test_it_has_the_choices_of_the_loader(self):
        definitions = SCHEMA["definitions"]
        for choices, source, start in (
                (definitions["api"]["anyOf"][0], "models.c", '"openai"'),
                (definitions["reducer_name"], "state.c", '"last_write_wins"'),
                (definitions["fan_out"]["properties"]["on_empty"], "fan_out.c", '"raise"'),
                (definitions["branches"]["properties"]["error_policy"], "branches.c",
                 '"fail_fast"')):
            listed = re.search(f"{start}[^;]*", SOURCES[source])[0]
            self.assertCountEqual(choices["enum"], re.findall(r'"([\w-]+)"', listed))

    def test_every_key_is_described(self):
        self.assertEqual([], [f"{name}.{key}" for name, part in MAPS.items()
                              for key, rule in part["properties"].items()
                              if not rule.get("description")])

    def test_every_example_fits(self):
        texts = {str(path): path.read_text("utf-8") for path in ROOT.glob("examples/**/*.yaml")}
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
                             ("next: note", "set: {}"), ("{to: END}", "{if: x}")):
            with self.subTest(wrong):
                self.assertEqual(validate(example.replace(right, wrong)).returncode, 1)
