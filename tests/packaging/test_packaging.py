"""Uses the last commit as a user would: from the tarball, from a git URL and from the packages.

It builds the library four times, so `make packaging` runs it and `make test` does not. Everything
is installed under a temporary folder.
"""
import functools
import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HELLO = '{"log":["drafted","reviewed","drafted","reviewed"]}\n'
# Settings of the make that started us, or of the developer, must not reach the user's commands.
ENVIRONMENT = {name: value for name, value in os.environ.items()
               if name in ("PATH", "HOME") or name.startswith("CCACHE_")
               or name == "CMAKE_C_COMPILER_LAUNCHER"}


def shell(folder, command, status=0, **variables):
    result = subprocess.run(["bash", "-euc", command], cwd=folder, env=ENVIRONMENT | variables,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8")
    if result.returncode != status:
        raise AssertionError(f"`{command}` exited with {result.returncode}:\n{result.stdout}")
    return result.stdout


def consumer(folder, text):
    shutil.copy(ROOT / "examples/hello.c", folder)
    (folder / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.21)\nproject(consumer C)\n{text}\n"
        "add_executable(shared hello.c)\n"
        "target_link_libraries(shared PRIVATE openarmature::openarmature)\n"
        "add_executable(static hello.c)\n"
        "target_link_libraries(static PRIVATE openarmature::openarmature_static)\n")


class Installed:
    """What must hold of any installation. The sources and the build are gone by then."""

    @classmethod
    def setUpClass(cls):
        cls.prefix = cls.install()
        cls.libraries = next(cls.prefix.rglob("libopenarmature.so")).parent

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def shell(self, command, status=0):
        return shell(self.folder, command, status, PREFIX=str(self.prefix),
                     PATH=f"{self.prefix}/bin:{ENVIRONMENT['PATH']}", LIB=str(self.libraries),
                     EXAMPLES=f"{self.prefix}/share/openarmature/examples",
                     PKG_CONFIG_PATH=f"{self.libraries}/pkgconfig")

    def commands(self):
        """Each command's flags, by a plainer reading of the help than the generator's."""
        names = re.findall(r"^  (\w+) +[A-Z]", self.shell("oa --help"), re.MULTILINE)
        self.assertIn("run", names)
        return {name: re.findall(r"^  (--\S+)", self.shell(f"oa {name} --help"), re.MULTILINE)
                for name in names}

    def test_oa_runs_the_triage_example(self):
        result = json.loads(self.shell(
            """oa run $EXAMPLES/triage/pipeline.yaml --input '{"text": "It is down"}' 2>notes"""))
        self.assertIn("canned replies", (self.folder / "notes").read_text())
        self.assertEqual(result["state"]["notes"], ["paged: Customers cannot reach the service."])

    def test_hello_links_to_the_shared_library(self):
        self.shell("cc $EXAMPLES/hello.c $(pkg-config --cflags --libs openarmature)")
        self.assertEqual(self.shell("LD_LIBRARY_PATH=$LIB ./a.out"), HELLO)
        self.assertIn("[libopenarmature.so.1]", self.shell("readelf -d a.out"))

    def test_hello_links_to_the_static_library(self):
        self.shell("cc $EXAMPLES/hello.c -Wl,--as-needed -l:libopenarmature.a"
                   " $(pkg-config --cflags --libs --static openarmature)")
        self.assertEqual(self.shell("./a.out"), HELLO)
        self.assertNotIn("libopenarmature", self.shell("readelf -d a.out"))

    def test_both_libraries_define_only_names_of_ours(self):
        names = self.shell("nm -Dj --defined-only $LIB/libopenarmature.so;"
                           "nm -gj --defined-only $LIB/libopenarmature.a").split()
        self.assertIn("oa_version", names)
        self.assertEqual([], [name for name in names if not name.startswith("oa_")])

    def test_cmake_finds_the_package(self):
        consumer(self.folder, "find_package(openarmature 1.0 REQUIRED COMPONENTS static)")
        self.shell("cmake -B build -G Ninja -DCMAKE_PREFIX_PATH=$PREFIX && ninja -C build")
        self.assertEqual(self.shell("build/shared && build/static"), HELLO * 2)

    def test_the_versions_agree(self):
        self.assertEqual(self.shell("oa --version").split()[1],
                         self.shell("pkg-config --modversion openarmature").strip())

    def test_the_schema_and_the_manual_are_there(self):
        self.shell("cd $PREFIX/share && test -s openarmature/pipeline.schema.json"
                   " -a -s doc/openarmature/command.md -a -s doc/openarmature/copyright")

    def test_the_man_page_has_every_flag(self):
        self.assertEqual(self.shell("groff -man -ww -z $PREFIX/share/man/man1/oa.1"), "")
        page = self.shell("groff -man -Tascii -P-cbou $PREFIX/share/man/man1/oa.1")
        sections = dict(re.findall(r"^   oa (\w+)(.*?)Example:", page, re.MULTILINE | re.DOTALL))
        self.assertEqual({name: re.findall(r"^ {7}(--\S+)", text, re.MULTILINE)
                          for name, text in sections.items()}, self.commands())

    def test_bash_completes_every_flag(self):
        def complete(*words):
            return self.shell(". $PREFIX/share/bash-completion/completions/oa;"
                              f"COMP_WORDS=(oa {' '.join(words)}) COMP_CWORD={len(words)};"
                              '_oa; echo "${COMPREPLY[@]}"').split()
        self.assertEqual(complete("resu"), ["resume"])
        for name, flags in self.commands().items():
            self.assertEqual(complete(name, "--"), [*flags, "--help"])

    def test_zsh_completes_a_command_and_a_flag(self):
        functions = next(self.prefix.glob("share/zsh/*/_oa")).parent
        typed = self.shell(f"zsh -f {Path(__file__).with_name('complete.zsh')} {functions}"
                           " 'oa resu' 'oa run p.yaml --corr'")
        self.assertEqual(typed.splitlines(), ["oa resume ", "oa run p.yaml --correlation-id="])


class TarballWithoutPostgresOrNats(Installed, unittest.TestCase):
    @classmethod
    def install(cls):
        home = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        shell(ROOT, f"make dist BUILD={home}")
        shell(home, "tar xf openarmature-c-*.tar.gz; make -C openarmature-c-*/ install"
                    f" PREFIX=/opt/oa DESTDIR={home} WITH_POSTGRES=OFF WITH_NATS=OFF"
                    " BUILD_TYPE=None CMAKE_FLAGS=-DOA_WERROR=ON; rm -r openarmature-c-*")
        return home / "opt/oa"

    def test_neither_is_needed(self):
        needs = self.shell("readelf -d $PREFIX/bin/oa $LIB/libopenarmature.so;"
                           "pkg-config --libs --static openarmature")
        self.assertNotRegex(needs, r"(lib|-l)(pq|nats)\b")
        self.assertIn("PostgreSQL", self.shell("oa runs --store postgresql:///none", status=2))


@functools.cache
def built_from_a_clone():
    """A folder with prefix/ and the package, which one optimised build makes."""
    home = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory()))
    shell(home, f"git clone {ROOT.as_uri()} source")
    # With the flags of CI's own build, ccache has every file already.
    shell(home / "source", f"make install PREFIX={home}/prefix CMAKE_FLAGS=-DOA_WERROR=ON;"
                           "make deb; mv build/*.deb ../oa.deb")
    shutil.rmtree(home / "source")
    return home


class Clone(Installed, unittest.TestCase):
    @classmethod
    def install(cls):
        return built_from_a_clone() / "prefix"


class DebianPackage(Installed, unittest.TestCase):
    @classmethod
    def install(cls):
        shell(built_from_a_clone(), "dpkg-deb --extract oa.deb root")
        return built_from_a_clone() / "root/usr"

    def test_it_depends_on_the_owner_of_each_library_that_it_loads(self):
        depends = shell(built_from_a_clone(), "dpkg-deb --field oa.deb Depends")
        named = {entry.split()[0] for entry in depends.split(",")}
        loaded = re.findall(r"NEEDED.*\[(.+)\]",
                            self.shell("readelf -d $PREFIX/bin/oa $LIB/libopenarmature.so"))
        owners = {self.shell(f"dpkg-query --search '*-linux-*/{name}'").split(":")[0]
                  for name in loaded}
        self.assertIn("libpq5", owners)
        self.assertEqual(named, owners | {"ca-certificates", "libxml2", "poppler-utils"})

    def test_its_files_are_roots_and_readable_by_all(self):
        for line in shell(built_from_a_clone(), "dpkg-deb --contents oa.deb").splitlines():
            self.assertRegex(line, r"^(lrwxrwxrwx|.rw.r-.r-.) root/root ")


class PythonPackage(unittest.TestCase):
    """pip asks no index: the new environment finds cffi and the build tools in Debian's Python."""

    def test_a_wheel_from_a_git_url_needs_nothing_of_the_checkout(self):
        """`pip install` of the URL builds this same wheel, so one build serves for both."""
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        commit = shell(ROOT, "git rev-parse HEAD").strip()
        offline = "--no-index --no-build-isolation --no-cache-dir"
        # With the flags of the tarball's build, ccache has every file, and no link optimises.
        shell(folder, "/usr/bin/python3 -m venv --system-site-packages venv;"
                      f"venv/bin/pip wheel --no-deps {offline}"
                      f" 'git+{ROOT.as_uri()}@{commit}#subdirectory=python';"
                      f"venv/bin/pip install {offline} oa_native-*-abi3-*.whl",
              CMAKE_FLAGS="-DCMAKE_BUILD_TYPE=None -DOA_WERROR=ON -DOA_WITH_POSTGRES=OFF"
                          " -DOA_WITH_NATS=OFF")
        shutil.copytree(ROOT / "examples/triage", folder / "examples/triage")
        program, printed = re.search(r"```python\n(.*?)```\s+```output\n(.*?)```",
                                     (ROOT / "README.md").read_text("utf-8"), re.DOTALL).groups()
        (folder / "readme.py").write_text(program)
        self.assertEqual(shell(folder, "venv/bin/python readme.py"), printed)

        packages = next(folder.glob("venv/lib/*/site-packages"))
        self.assertEqual(list(packages.glob("openarmature*")), [])
        self.assertTrue((packages / "oa_native/py.typed").exists())
        exported = shell(packages, "nm -Dj --defined-only oa_native/*.so")
        self.assertEqual(exported.split(), ["PyInit__native"])


class FetchContent(unittest.TestCase):
    def test_it_builds_the_libraries_and_leaves_the_parent_alone(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        commit = shell(ROOT, "git rev-parse HEAD").strip()
        consumer(folder, "include(FetchContent)\nenable_testing()\n"
                         f"FetchContent_Declare(openarmature GIT_REPOSITORY {ROOT.as_uri()}"
                         f" GIT_TAG {commit})\nFetchContent_MakeAvailable(openarmature)")
        shell(folder, "cmake -B build -G Ninja && cmake --build build")
        self.assertEqual(shell(folder, "build/shared && build/static"), HELLO * 2)

        commands = shell(folder, "ninja -C build -t commands").splitlines()
        own = [line for line in commands if line.endswith(f"-c {folder}/hello.c")]
        self.assertEqual(len(own), 2)
        self.assertNotRegex(" ".join(own), r" -(W|f|D|O|std)")
        self.assertNotRegex(" ".join(commands), r"openarmature-src/(tests|cli|bench|examples)/")
        self.assertIn("Total Tests: 0", shell(folder, "ctest --test-dir build -N"))
        self.assertNotIn("Installing", shell(folder, "cmake --install build --prefix installed"))
