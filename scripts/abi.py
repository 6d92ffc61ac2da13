"""Usage: abi.py check|record LIBRARY

Holds a shared library with debug information to the record in packaging/abi/: its exported names,
and libabigail's description of their types. `check` fails on any difference. `record` rewrites the
record, unless the difference would break a program that was built against it.

The verdict comes from facts read out of the description, all of which must stay true. abidiff's own
rule for a struct that grows at its end would also let a change to its other members through.
"""
import subprocess
import sys
import xml.etree.ElementTree as xml
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SYMBOLS = ROOT / "packaging/abi/symbols.txt"
BASELINE = ROOT / "packaging/abi/libopenarmature.abi"
ABIDW = ["abidw", "--suppressions", str(ROOT / "packaging/abi/private.suppr"),
         "--drop-undefined-syms", "--exported-interfaces-only",
         "--no-corpus-path", "--no-comp-dir-path", "--no-elf-needed", "--no-show-locs",
         "--short-locs", "--no-parameter-names", "--type-id-style", "hash"]
# A struct may grow if it is passed with its size, or if the library alone makes it, as with these.
MADE_BY_THE_LIBRARY = {"oa_tool_request", "oa_log_record", "oa_instrument", "oa_measurement"}


class Interface:
    def __init__(self, symbols: str, description: str) -> None:
        self.symbols, self.description = symbols, description
        self.root = xml.fromstring(description)
        self.types = {node.attrib["id"]: node for node in self.root.iterfind(".//*[@id]")}

    def type_of(self, node: xml.Element) -> str:
        return self.spell(self.types[node.attrib["type-id"]]) if node.get("type-id") else "..."

    def spell(self, node: xml.Element) -> str:
        if node.tag == "pointer-type-def":
            return self.type_of(node) + " *"
        if node.tag == "qualified-type-def":
            return self.type_of(node) + (" const" if node.get("const") else "")
        if node.tag == "array-type-def":
            return self.type_of(node) + "".join(f"[{part.get('length')}]" for part in node)
        if node.tag in ("function-type", "function-decl"):
            *parameters, result = map(self.type_of, node)
            return f"({', '.join(parameters)}) -> {result}"
        return node.attrib["name"]

    def public(self, tag: str) -> dict[str, xml.Element]:
        return {node.attrib["name"]: node for node in self.root.iter(tag)
                if node.get("name", "").startswith("oa_") and not node.get("is-declaration-only")}

    def facts(self) -> set[str]:
        functions = {name: self.spell(node) for name, node in self.public("function-decl").items()}
        facts = {f"symbol {name}" for name in self.symbols.split()}
        facts |= {f"function {name}{signature}" for name, signature in functions.items()}
        facts |= {f"typedef {name} is {self.type_of(node)}"
                  for name, node in self.public("typedef-decl").items()}
        facts |= {f"constant {node.get('name')} is {node.get('value')}"
                  for node in self.root.iter("enumerator")}
        sized = " ".join(text for name, text in functions.items() if name.endswith("_sized"))
        for name, struct in self.public("class-decl").items():
            if f"{name} " not in sized and name not in MADE_BY_THE_LIBRARY:
                facts.add(f"struct {name} has {struct.get('size-in-bits')} bits")
            facts |= {f"member {name}.{member[0].get('name')} is {self.type_of(member[0])} "
                      f"at bit {member.get('layout-offset-in-bits')}" for member in struct}
        return facts


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def examine(library: str) -> Interface:
    symbols = output_of("nm", "--dynamic", "--defined-only", "--just-symbols", library).split()
    interface = Interface("".join(f"{name}\n" for name in sorted(symbols)),
                          output_of(*ABIDW, library))
    described = interface.public("function-decl")
    report("These exports are private, or have no debug information:",
           {name for name in symbols if name not in described or name.startswith("oa__")})
    return interface


def report(heading: str, facts: set[str]) -> None:
    if facts:
        sys.exit("\n  ".join([heading, *sorted(facts)]))


def main(action: str, library: str) -> None:
    built = examine(library)
    recorded = set()
    if action == "check" or BASELINE.exists():
        recorded = Interface(SYMBOLS.read_text(), BASELINE.read_text()).facts()
    report("Programs rely on these, which are removed or changed:", recorded - built.facts())
    if action == "check":
        report("These are new. To make them permanent, run `make abi-record`:",
               built.facts() - recorded)
    else:
        SYMBOLS.write_text(built.symbols)
        BASELINE.write_text(built.description)
    print(f"The record and the library agree on {len(built.symbols.split())} exports.")


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in ("check", "record"):
        sys.exit(__doc__)
    main(*sys.argv[1:])
