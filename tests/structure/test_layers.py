"""A folder of src/ uses only folders on lower lines, and programs use only public headers."""
import os
import re
import subprocess
import unittest
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SRC = ROOT / "src"
LINES = [
    ["base"],
    ["document"],
    ["table", "template", "schema"],
    ["graph", "net"],
    ["provider"],
    ["llm", "retrieval", "prompt"],
    ["telemetry", "store", "tool"],
    ["agent", "index"],
    ["pipeline", "harness"],
    ["batch"],
    ["cluster"],
    ["eval"],
]
MAX_SOURCES_IN_A_FOLDER = 25
MIN_WORDS_OF_OPENING = 12  # fewer cannot say what a file does and who calls it
LEVEL = {folder: level for level, line in enumerate(LINES) for folder in line}
OUTSIDERS = ["include", "cli", "examples", "bench", "python", "tests/conformance"]


def may_use(user, used):
    return user == used or LEVEL[used] < LEVEL[user]


def private_includes(top):
    """Yields (file, folder of src/) for each private header that a file under `top` includes."""
    for file in sorted(top.rglob("*.[ch]")):
        for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', file.read_text("utf-8"), re.M):
            places = [(base / name).resolve() for base in (file.parent, SRC)]
            header = next((place for place in places if place.is_file()), None)
            if header and SRC in header.parents:
                yield file, header.relative_to(SRC).parts[0]


def opening_comment(file):
    found = re.match(r"/\*(.*?)\*/", file.read_text("utf-8"), re.S)
    return found[1].replace("\n *", " ") if found else ""


def symbols(folder, which):
    """The library's symbols that the objects of a folder define, or leave undefined."""
    built = Path(os.environ["OA_BUILD"]) / "CMakeFiles/openarmature_objects.dir/src"
    objects = [f"{built / source.relative_to(SRC)}.o" for source in (SRC / folder).rglob("*.c")]
    if folder == "cluster":  # a build has either absent.c or the rest
        objects = [name for name in objects if os.path.exists(name)]
    listing = subprocess.check_output(["nm", "--extern-only", which, *objects], text=True)
    return set(re.findall(r" (oa_\w+)$", listing, re.M))


class Layers(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.folders = sorted({file.relative_to(SRC).parts[0] for file in SRC.rglob("*.c")})
        self.assertLessEqual(set(self.folders), set(LEVEL), "a folder has no line")

    def test_includes_go_down(self):
        includes = list(private_includes(SRC))
        self.assertTrue(includes)
        self.assertEqual([], [f"{file.relative_to(ROOT)} includes {used}/"
                              for file, used in includes
                              if not may_use(file.relative_to(SRC).parts[0], used)])

    def test_calls_go_down_even_through_public_headers(self):
        home = {name: folder for folder in self.folders
                for name in symbols(folder, "--defined-only")}
        self.assertEqual(home["oa_value_ref"], "base")
        self.assertEqual([], [f"{folder}/ uses {name} of {home[name]}/"
                              for folder in self.folders
                              for name in sorted(symbols(folder, "--undefined-only") & set(home))
                              if not may_use(folder, home[name])])

    def test_outsiders_see_only_public_headers(self):
        self.assertEqual([], [f"{file.relative_to(ROOT)} includes src/{used}/"
                              for top in OUTSIDERS for file, used in private_includes(ROOT / top)])

    def test_each_source_begins_by_saying_what_it_does(self):
        sources = [file for top in ("src", "cli") for file in (ROOT / top).rglob("*.c")]
        self.assertTrue(sources)
        self.assertEqual([], [str(file.relative_to(ROOT)) for file in sorted(sources)
                              if len(opening_comment(file).split()) < MIN_WORDS_OF_OPENING])

    def test_a_folder_fits_on_one_screen(self):
        counts = Counter(file.parent for top in ("src", "cli")
                         for file in (ROOT / top).rglob("*.c"))
        self.assertEqual([], [f"{folder.relative_to(ROOT)} has {count} sources"
                              for folder, count in counts.items()
                              if count > MAX_SOURCES_IN_A_FOLDER])
