"""Python's memory as C sees it, without copies. ctypes alone takes the address only of writable buffers."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from ctypes import POINTER, PYFUNCTYPE, c_char_p, c_int, c_ssize_t, c_void_p, py_object, pythonapi

_PYBUF_SIMPLE = 0


class _PyBuffer(ctypes.Structure):
    """CPython's `Py_buffer`."""

    _fields_ = (
        ("buf", c_void_p),
        ("obj", c_void_p),
        ("len", c_ssize_t),
        ("itemsize", c_ssize_t),
        ("readonly", c_int),
        ("ndim", c_int),
        ("format", c_char_p),
        ("shape", c_void_p),
        ("strides", c_void_p),
        ("suboffsets", c_void_p),
        ("internal", c_void_p),
    )


_get_buffer = PYFUNCTYPE(c_int, py_object, POINTER(_PyBuffer), c_int)(("PyObject_GetBuffer", pythonapi))
_release_buffer = PYFUNCTYPE(None, POINTER(_PyBuffer))(("PyBuffer_Release", pythonapi))
_new_bytes: Callable[[None, int], bytes] = PYFUNCTYPE(py_object, c_char_p, c_ssize_t)(
    ("PyBytes_FromStringAndSize", pythonapi)
)


def address_of(view: memoryview) -> int | None:
    """Where the bytes lie for as long as `view` lives. Raises `BufferError` if they are not contiguous."""
    buffer = _PyBuffer()
    _get_buffer(view, buffer, _PYBUF_SIMPLE)
    address: int | None = buffer.buf
    _release_buffer(buffer)
    return address


def unfilled_bytes(size: int) -> bytes:
    """A new object, which C must fill before anything else sees it."""
    return _new_bytes(None, size)
