"""scripts/abi.py tells an addition from a break, shown on a small library."""
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = """
typedef struct oa_thing oa_thing;
typedef enum oa_mode { OA_ONE = 1, OA_TWO = 2 } oa_mode;
typedef void (*oa_done_fn)(void *data);
typedef struct oa_options { long first; long second; oa_mode mode; int last; } oa_options;
typedef struct oa_pair { int left, right; } oa_pair;
// private
struct oa_thing { int hidden; };
int oa_open_sized(const oa_options *options, long size, oa_thing *thing) { return thing->hidden; }
void oa_visit(const oa_pair *pairs, oa_done_fn done) {}
int oa_count(void) { return 0; }
"""


class Abi(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name in ("scripts", "packaging/abi", "include/openarmature"):
            (self.folder / name).mkdir(parents=True)
        for name in ("scripts/abi.py", "packaging/abi/private.suppr"):
            shutil.copy(ROOT / name, self.folder / name)
        self.build(LIBRARY)
        self.assertTrue(self.passes("record"))

    def build(self, text):
        """The private header has the public one's name, as some of ours do."""
        public, private = text.split("// private")
        (self.folder / "include/openarmature/thing.h").write_text(public)
        (self.folder / "thing.h").write_text("#include <openarmature/thing.h>" + private)
        subprocess.run(["gcc", "-g", "-shared", "-fPIC", f"-I{self.folder}/include", "-xc",
                        "thing.h", "-o", "thing.so"], cwd=self.folder, check=True)

    def passes(self, action):
        result = subprocess.run([sys.executable, "scripts/abi.py", action, "thing.so"],
                                cwd=self.folder, capture_output=True, text=True)
        self.assertNotIn("Traceback", result.stderr)
        return result.returncode == 0

    def test_a_private_change_passes(self):
        self.build(LIBRARY.replace("int hidden;", "long more; int hidden;"))
        self.assertTrue(self.passes("check"))

    def test_an_addition_passes_once_it_is_recorded(self):
        text = LIBRARY
        for old, new in (("int last;", "int last; long later;"), ("= 2", "= 2, OA_THREE = 3"),
                         ("int oa_count", "void oa_more(void) {} int oa_count")):
            with self.subTest(new):
                self.build(text := text.replace(old, new))
                self.assertEqual([self.passes(action) for action in ("check", "record", "check")],
                                 [False, True, True])

    def test_a_break_cannot_be_recorded(self):
        for old, new in (("int oa_count", "static int oa_count"), ("count(void)", "count(int n)"),
                         ("int oa_count", "long oa_count"), ("OA_TWO = 2", "OA_TWO = 3"),
                         ("long first; long second;", "long second; long first;"),
                         ("int last;", "float last; long later;"), ("(void *data)", "(int data)"),
                         ("left, right;", "left, right, third;"),
                         ("int oa_count", "void leaked(void) {} int oa_count")):
            with self.subTest(new):
                self.build(LIBRARY.replace(old, new))
                self.assertEqual([self.passes("check"), self.passes("record")], [False, False])
