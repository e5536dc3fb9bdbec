"""Calls a module through the C API, on buffers that touch a page with no access.

A kernel that reads or writes one element outside an input or a result then stops the process.
"""

import ctypes
import mmap

import numpy as np

PROT_NONE = 0
_libc = ctypes.CDLL(None)


def fenced(array, at_end):
    """A copy of `array` that starts or ends at such a page."""
    page = mmap.PAGESIZE
    room = -(-array.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    for fence in (memory, memory[-page:]):
        assert _libc.mprotect(ctypes.c_void_p(fence.ctypes.data), page, PROT_NONE) == 0
    start = page + (room - array.nbytes if at_end else 0)
    copy = np.ndarray(array.shape, array.dtype, memory, start)
    copy[...] = array
    return copy


def call_fenced(context, inputs, like, at_end):
    """Returns results with the shapes and types of `like`."""
    results = [fenced(np.full_like(array, 77), at_end) for array in like]
    return context([fenced(array, at_end) for array in inputs], results)()
