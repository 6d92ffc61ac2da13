"""Has CMake build the library and the extension module, so it needs the whole repository."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent.parent


class BuildWithCMake(build_ext):  # type: ignore[misc]
    def build_extension(self, extension: Extension) -> None:
        folder = ROOT / "build-wheel"
        subprocess.run(["cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", "-DOA_BUILD_WHEEL=ON",
                        "-DCMAKE_BUILD_TYPE=Release", "-DOA_BUILD_TESTS=OFF", "-DOA_INSTALL=OFF",
                        "-DOA_BUILD_COMMAND=OFF", f"-DPython3_EXECUTABLE={sys.executable}",
                        *shlex.split(os.environ.get("CMAKE_FLAGS", ""))], check=True)
        subprocess.run(["cmake", "--build", folder, "--target", "python_package"], check=True)
        target = self.get_ext_fullpath(extension.name)
        self.mkpath(os.path.dirname(target))
        self.copy_file(folder / "python/oa_native/_native.abi3.so", target)


header = (ROOT / "include/openarmature/common.h").read_text("utf-8")
setup(version=re.findall(r'#define OA_VERSION "(.*)"', header)[0],
      ext_modules=[Extension("oa_native._native", [], py_limited_api=True)],
      cmdclass={"build_ext": BuildWithCMake},
      options={"bdist_wheel": {"py_limited_api": "cp311"}})
