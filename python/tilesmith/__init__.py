"""Tuned CUDA matrix multiplications for PyTorch and CuPy. `tilesmith.torch` has the layers."""

from tilesmith import _toolkit
from tilesmith._cache import open_cache
from tilesmith._coverage import Coverage
from tilesmith._early_start import early_start
from tilesmith._grouped_matmul import grouped_matmul
from tilesmith._matmul import matmul
from tilesmith._native import Error, NoGpuError
from tilesmith._native import version as _version
from tilesmith._packed import PackedWeight
from tilesmith._problem import Problem
from tilesmith._quantise import pack, quantise_activations, unpack
from tilesmith._query import Kernel, query
from tilesmith._serving import enable, paused, summary
from tilesmith._summary import Summary
from tilesmith._tune import tune
from tilesmith._workload import record, write_workload

_toolkit.announce_pip_packages()

__version__: str = _version()
__all__ = [
    "Coverage",
    "Error",
    "Kernel",
    "NoGpuError",
    "PackedWeight",
    "Problem",
    "Summary",
    "early_start",
    "enable",
    "grouped_matmul",
    "matmul",
    "open_cache",
    "pack",
    "paused",
    "quantise_activations",
    "query",
    "record",
    "summary",
    "tune",
    "unpack",
    "write_workload",
]
