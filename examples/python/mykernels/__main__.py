"""`python -m mykernels NAME GPU` writes a cubin to stdout."""

import sys

from . import cubin

name, gpu = sys.argv[1:]
sys.stdout.buffer.write(cubin(name, gpu))
