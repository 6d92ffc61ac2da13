"""The extension module, which cffi generates from native/declarations.cdef."""

from typing import Any

ffi: Any
lib: Any
