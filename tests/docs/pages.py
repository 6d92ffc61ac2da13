"""The manual's pages, and their fenced blocks."""
import os
import re
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("OA_BUILD", ROOT / "build")).resolve()
PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md")])
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    line: int
    language: str
    text: str


def blocks(page):
    return [Block(page.count("\n", 0, found.start()) + 1, found[2], textwrap.dedent(found[3]))
            for found in FENCE.finditer(page)]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_pipeline(text):
    return all(re.search(f"^{key}:", text, re.MULTILINE) for key in ("entry", "nodes"))
