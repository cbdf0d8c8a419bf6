"""The work that each framework is given.

Every true result is a whole number or comes from a seeded generator. So results can be compared
exactly, whichever algorithm a library picks on the day. Each operation returns its result on the host.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

Operations = dict[str, Callable[[], Any]]

SEED = 1
RANDOM_COUNT = 1 << 20


class Inputs:
    """NumPy arrays, the same in every run."""

    def __init__(self) -> None:
        self.numpy = import_module("numpy")
        self.generator = self.numpy.random.default_rng(SEED)
        # Sums of 256 products of -1, 0 and 1 are exact even in half precision.
        self.left = self.integers(1, 256, 256)
        self.right = self.integers(1, 256, 256)
        self.keys = self.integers(1 << 23, 1 << 20)
        self.images = self.integers(1, 8, 16, 64, 64)
        self.filters = self.integers(1, 32, 16, 3, 3)
        # A heavy diagonal keeps the computed solution near the true one.
        self.system = self.integers(1, 256, 256) + 512 * self.numpy.eye(256, dtype="float32")
        self.totals = self.system @ self.integers(100, 256, 8)

    def integers(self, largest: int, *shape: int) -> Any:
        return self.generator.integers(-largest, largest + 1, shape).astype("float32")

    def whole(self, result: Any) -> Any:
        """Rounds away an algorithm's error. Adding zero turns -0.0 into 0.0."""
        return self.numpy.rint(result) + 0.0

    def products(self, multiply: Callable[[Any, Any], Any]) -> Operations:
        """XLA may generate its own kernel for real numbers, but leaves complex ones to cuBLAS."""

        def product(kind: str) -> Callable[[], Any]:
            left, right = self.left.astype(kind), self.right.astype(kind)
            return lambda: self.whole(multiply(left, right))

        return {f"{kind} product": product(kind) for kind in ("float32", "float16", "complex64")}


def torch_operations(inputs: Inputs, on_gpu: bool) -> Operations:
    torch = import_module("torch")
    device = "cuda" if on_gpu else "cpu"

    def put(array: Any) -> Any:
        return torch.from_numpy(array).to(device)

    def get(tensor: Any) -> Any:
        return tensor.cpu().numpy()

    def random() -> Any:
        torch.manual_seed(SEED)
        return get(torch.randn(RANDOM_COUNT, device=device))

    def layer() -> Any:
        """With a bias, PyTorch gives a product to cuBLASLt."""
        left, right = put(inputs.left).half(), put(inputs.right).half()
        return inputs.whole(get(torch.nn.functional.linear(left, right, right[0])))

    def tensor_core_convolution() -> Any:
        """In this layout, cuDNN takes the kernels that it keeps among its data."""
        images, filters = (
            put(array).half().contiguous(memory_format=torch.channels_last)
            for array in (inputs.images, inputs.filters)
        )
        return inputs.whole(get(torch.conv2d(images, filters)))

    def reduction() -> Any:
        """NCCL is built with relocatable code. Even with one GPU, it loads its kernels."""
        values = put(inputs.left)
        torch.cuda.nccl.all_reduce([values])
        return get(values)

    put(inputs.filters)
    return {
        **inputs.products(lambda left, right: get(put(left) @ put(right))),
        "cuBLASLt layer": layer,
        "cuDNN convolution": tensor_core_convolution,
        **({"NCCL reduction": reduction} if on_gpu else {}),
        "sort": lambda: get(torch.sort(put(inputs.keys)).values),
        "random numbers": random,
        "convolution": lambda: inputs.whole(get(torch.conv2d(put(inputs.images), put(inputs.filters)))),
        "linear solve": lambda: inputs.whole(get(torch.linalg.solve(put(inputs.system), put(inputs.totals)))),
    }


def cupy_operations(inputs: Inputs, on_gpu: bool) -> Operations:
    cupy = import_module("cupy")
    if not on_gpu:
        # CuPy cannot compute on a CPU, so a rehearsal only loads what the work would.
        for library in "cublas", "cufft", "curand", "cusolver":
            getattr(cupy.cuda, library)
        return {}
    put, get = cupy.asarray, cupy.asnumpy

    def convolution() -> Any:
        """By FFT, which is cuFFT's code: CuPy's direct convolution is compiled at run time."""
        size = inputs.images.shape[-2:]
        images = cupy.fft.rfft2(put(inputs.images), size)
        filters = cupy.fft.rfft2(put(inputs.filters[0]), size)
        return inputs.whole(get(cupy.fft.irfft2(images * filters, size)))

    def draw(generator: str) -> Any:
        """Seeding each thread's state reads cuRAND's tables, in CuPy's own code."""
        bits = getattr(cupy.random, generator)(SEED)
        return get(cupy.random.Generator(bits).standard_normal(RANDOM_COUNT))

    put(inputs.filters)
    return {
        **inputs.products(lambda left, right: get(put(left) @ put(right))),
        "sort": lambda: get(cupy.sort(put(inputs.keys))),
        # This is the cuRAND library's code.
        "random numbers": lambda: get(cupy.random.RandomState(SEED).standard_normal(RANDOM_COUNT)),
        "XORWOW numbers": lambda: draw("XORWOW"),
        "MRG32k3a numbers": lambda: draw("MRG32k3a"),
        "convolution": convolution,
        "linear solve": lambda: inputs.whole(get(cupy.linalg.solve(put(inputs.system), put(inputs.totals)))),
    }


def jax_operations(inputs: Inputs, on_gpu: bool) -> Operations:
    jax = import_module("jax")
    # Left to choose, JAX falls back to the CPU when its CUDA plugin does not load.
    jax.config.update("jax_platforms", "cuda" if on_gpu else "cpu")
    put, get = jax.device_put, jax.device_get

    def convolution() -> Any:
        return inputs.whole(get(jax.lax.conv(put(inputs.images), put(inputs.filters), (1, 1), "VALID")))

    def solve() -> Any:
        return inputs.whole(get(jax.numpy.linalg.solve(put(inputs.system), put(inputs.totals))))

    put(inputs.filters)
    return {
        **inputs.products(lambda left, right: get(put(left) @ put(right))),
        "sort": lambda: get(jax.numpy.sort(put(inputs.keys))),
        "random numbers": lambda: get(jax.random.normal(jax.random.PRNGKey(SEED), (RANDOM_COUNT,))),
        "convolution": convolution,
        "linear solve": solve,
    }


# Each imports its framework, and puts a first array on the device so that no operation pays for that.
WORKLOADS = {"torch": torch_operations, "cupy": cupy_operations, "jax": jax_operations}
