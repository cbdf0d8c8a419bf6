"""The loader's C ABI, as `kernpress.h` declares it."""

from __future__ import annotations

import ctypes
import os
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_void_p

OK = 0
DAMAGED = 1
NOT_FOUND = 3
AMBIGUOUS = 4
OUT_OF_MEMORY = 6
INVALID_ARGUMENT = 7

# By the number of each kind, in the words of `kernpress list`.
KINDS = ("binary", "text", "spirv", "ptx", "bitcode", "code_object", "cubin")


class Archive(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("size", c_size_t), ("count", c_size_t))


class Entry(ctypes.Structure):
    _fields_ = (
        ("index", c_size_t),
        ("name", c_char_p),
        ("gpu", c_char_p),
        ("size", c_size_t),
        ("kind", c_int),
    )


_LIBRARY_NAME = "kernpress.dll" if os.name == "nt" else "libkernpress.so"
_library = ctypes.CDLL(os.path.join(os.path.dirname(__file__), _LIBRARY_NAME))

# These keep the GIL: they take microseconds, and getting it back from a busy thread takes milliseconds.
_quick = ctypes.PYFUNCTYPE
open_archive = _quick(c_int, c_void_p, c_size_t, POINTER(Archive))(("kernpress_open", _library))
entry_at = _quick(c_int, POINTER(Archive), c_size_t, POINTER(Entry))(("kernpress_entry_at", _library))
find = _quick(c_int, POINTER(Archive), c_char_p, POINTER(Entry))(("kernpress_find", _library))
find_for_gpu = _quick(c_int, POINTER(Archive), c_char_p, c_char_p, POINTER(Entry))(
    ("kernpress_find_for_gpu", _library)
)
reader_new = _quick(c_void_p, POINTER(Archive))(("kernpress_reader_new", _library))
reader_free = _quick(None, c_void_p)(("kernpress_reader_free", _library))
status_text = _quick(c_char_p, c_int)(("kernpress_status_text", _library))

# These release the GIL.
_slow = ctypes.CFUNCTYPE
reading_order = _slow(c_int, POINTER(Archive), POINTER(c_size_t), c_size_t)(
    ("kernpress_reading_order", _library)
)
read = _slow(c_int, c_void_p, c_size_t, c_char_p, c_size_t)(("kernpress_read", _library))
