"""Usage: tidy.py BUILD_FOLDER [FILE...]

Runs clang-tidy on each C file of the build, or on those named, and fails if it finds anything.

A clean result is remembered in ~/.cache/openarmature-c/tidy, under a digest of all that it depends
on: clang-tidy's version and settings, the file's flags, and the text of the file and of every
header that it includes. So only what has changed is examined again, in any clone.
"""
import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "openarmature-c/tidy")
ONLY_GCC = "-mstringop-strategy"


def read_flags(build: Path) -> dict[str, list[str]]:
    """The compiler's flags for each file. A file that several programs share is taken once, and
    one that another tool wrote into the build folder, as cffi does, is left out."""
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text("utf-8")):
        words = shlex.split(entry["command"])
        if not Path(entry["file"]).is_relative_to(build.resolve()):
            flags[entry["file"]] = [word for word in words[1:words.index("-o")]
                                    if not word.startswith(ONLY_GCC)]
    return flags


@functools.cache
def digest_of(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def is_clean(settings: str, file: str, flags: list[str]) -> bool:
    rule = subprocess.run(["clang", "-M", "-w", *flags, "-UNDEBUG", file], text=True, check=True,
                          stdout=subprocess.PIPE).stdout
    inputs = [f"{path} {digest_of(path)}" for path in shlex.split(rule.replace("\\\n", ""))[1:]]
    everything = "\n".join([settings, *flags, *inputs]).replace(str(ROOT), "")
    mark = CACHE / hashlib.sha256(everything.encode()).hexdigest()
    if mark.exists():
        return True
    result = subprocess.run(["clang-tidy", "--quiet", file, "--", *flags], text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if result.returncode == 0:
        mark.touch()
    else:
        sys.stderr.write(result.stdout)
    return result.returncode == 0


def main(build: str, *named: str) -> None:
    flags = read_flags(Path(build))
    files = [str(Path(name).resolve()) for name in named] or list(flags)
    version = subprocess.check_output(["clang-tidy", "--version"], text=True)
    settings = version + digest_of(str(ROOT / ".clang-tidy"))
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda file: is_clean(settings, file, flags[file]), files))
    sys.exit(not all(results))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
