"""Usage: generate.py OUT. Writes the C source of the extension module, for CMake to compile."""

import sys
from pathlib import Path

import cffi

ffi = cffi.FFI()
ffi.cdef(Path(__file__).with_name("declarations.cdef").read_text("utf-8"))
ffi.set_source("oa_native._native", '#include "bridge.h"')
ffi.emit_c_code(sys.argv[1])
