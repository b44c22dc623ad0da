"""Serves this process's cuBLAS calls, as `tilesmith run` does."""

import ctypes
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager

from tilesmith import _cache, _cublas, _native
from tilesmith._problem import F32, is_emulated
from tilesmith._summary import Summary


def enable(
    *, fixed: bool = False, check: bool = False, invariant: bool = False, f32: F32 = "native"
) -> None:
    """Serves the cuBLAS calls of PyTorch, CuPy and others from the cache. Call it before importing
    them; afterwards it raises `tilesmith.Error`.

    The arguments are the flags of `tilesmith run`. Under that command, and when called a second
    time, it changes nothing, and so raises `tilesmith.Error` if it would have to add `invariant`.
    """
    emulated = is_emulated(f32)
    if _cublas.library() is not None:
        if invariant and os.environ.get("TILESMITH_INVARIANT", "") in ("", "0"):
            raise _native.Error(
                "calls are already being served without invariance; ask for it in the first "
                "enable(), or with `tilesmith run --invariant`"
            )
        return
    if not ctypes.CDLL(str(_cublas.FILE)).tilesmith_cublas_enable():
        raise _native.Error(
            "enable() came too late: cuBLAS is already loaded. Call it before importing PyTorch or "
            "CuPy (in a notebook, restart the kernel), or start Python with `tilesmith run --`."
        )
    if fixed or check:
        os.environ["TILESMITH_CUBLAS"] = "check" if check else "fixed"
    if invariant:
        os.environ["TILESMITH_INVARIANT"] = "1"
    if emulated:
        os.environ["TILESMITH_F32"] = f32
    if _cache.directory() is not None:
        _cublas.open_cache(_cache.directory())


@contextmanager
def paused() -> Iterator[None]:
    """Meanwhile every thread's calls go to cuBLAS, so that the two can be compared.

    A CUDA graph keeps the kernels that it captured. If no calls are being served, it does nothing.
    """
    serving = _cublas.library()
    if serving:
        serving.tilesmith_cublas_pause()
    try:
        yield
    finally:
        if serving:
            serving.tilesmith_cublas_resume()


def summary() -> Summary:
    """What has become of the cuBLAS calls so far; under `tilesmith run`, in all its processes."""
    serving = _cublas.library()
    if serving:
        serving.tilesmith_cublas_summary.restype = ctypes.c_char_p
        if text := serving.tilesmith_cublas_summary():
            return Summary.from_json(json.loads(text))
    raise _native.Error("no cuBLAS calls are being served; call enable(), or use `tilesmith run`")
