"""Usage: run_part.py MODULE PART PARTS

Runs every PARTS-th case of a unittest module in the current folder, starting from case number PART.
tests/CMakeLists.txt uses it to run the parts of a slow file side by side.
"""
import sys
import unittest


def cases_of(suite):
    for item in suite:
        yield from cases_of(item) if isinstance(item, unittest.TestSuite) else [item]


def main(module, part, parts):
    sys.path[0] = ""
    cases = list(cases_of(unittest.defaultTestLoader.loadTestsFromName(module)))
    chosen = cases[int(part) - 1::int(parts)]
    if not chosen:
        sys.exit(f"{module} has only {len(cases)} cases: give it fewer parts in tests/slow.txt")
    result = unittest.TextTestRunner().run(unittest.TestSuite(chosen))
    sys.exit(not result.wasSuccessful())


if __name__ == "__main__":
    main(*sys.argv[1:])
