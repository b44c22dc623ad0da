"""Takes the GPU's place for calls with experts or a gate, from their problems and addresses."""

import ctypes
import functools
import subprocess
import tempfile

import torch
import torch.nn.functional as F

import tilesmith
from quantised_stand_in import factors, memory, packed_weight
from tilesmith.torch._launch import DTYPES

ACTIVATIONS = {
    "none": lambda x: x,
    "relu": F.relu,
    "gelu": F.gelu,
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "silu": F.silu,
}
ON_HOST = """#include <math.h>
#define __device__ extern "C"
#define __expf expf
#define __fdividef(x, y) ((x) / (y))
"""


@functools.cache
def compiled(source):
    with tempfile.NamedTemporaryFile(suffix=".so") as library:
        command = ["c++", "-shared", "-fPIC", "-xc++", "-", "-o", library.name]
        subprocess.run(command, input=ON_HOST + source, text=True, check=True)
        function = ctypes.CDLL(library.name).epilogue
    function.restype = ctypes.c_float
    return lambda *values: function(*map(ctypes.c_float, values))


def matrices(p, at, x, count, rows, cols, letter="n"):
    dtype = DTYPES[p.out_dtype if x == "d" else p.dtype]
    if letter == "t":
        return matrices(p, at, x, count, cols, rows).mT
    if 0 in (rows, cols):
        return torch.zeros(count, rows, cols, dtype=dtype)
    ld, stride = getattr(p, f"ld{x}") or cols, getattr(p, f"stride_{x}")
    stride = rows * ld if stride == -1 else stride
    whole = memory(at[x], dtype, (count - 1) * stride + (rows - 1) * ld + cols)
    return whole.as_strided((count, rows, cols), (stride, ld, 1))


def scaled_b(p, at, count):
    if p.b_dtype:
        assert (p.layout, p.ldb) == ("nt", 0) and (count == 1 or p.stride_b == -1)
        joined = tilesmith.Problem(**vars(p) | {"n": count * p.n})
        return packed_weight(joined, at).view(count, p.n, p.k).mT.double()
    b = matrices(p, at, "b", count, p.k, p.n, p.layout[1]).double().clone()
    lines = {"tensor": 1, "block128": -(-p.n // 128)}.get(p.scale_b, p.n)
    each_bytes = 4 * lines * (p.k // 128 if p.scale_b.endswith("128") else 1)
    for i, matrix in enumerate(b):
        matrix.T.mul_(factors(p.scale_b, at["scale_b"] + i * each_bytes, p.n, p.k))
    return b


def finished(p, x):
    if p.gate == "none":
        x = ACTIVATIONS[p.activation](x)
    else:
        x, y = (x[..., ::2], x[..., 1::2]) if p.interleaved else x.chunk(2, -1)
        if p.gate == "function":
            return x.clone().map_(y, compiled(p.function))
        x = ACTIVATIONS[p.gate](x) * y
    return x.apply_(compiled(p.function)) if p.function else x


def compute(call, out_address):
    p, at = tilesmith.Problem(**call.fields()), call.addresses() | {"d": out_address}
    assert p.beta == 0 and (p.batch == 1 or not p.experts)
    if p.m == 0:
        return
    rows, columns = p.a_rows or p.m, p.n if p.gate == "none" else p.n // 2
    a = matrices(p, at, "a", p.batch, rows, p.k, p.layout[0]).double()
    a = p.alpha * a * factors(p.scale_a, at["scale_a"], rows, p.k)
    if p.a_rows:
        assert p.layout[0] == "n"
        indices = memory(at["a_indices"], torch.int32, p.m)
        a = F.pad(a, (0, 0, 0, 1))[:, torch.where((indices >= 0) & (indices < rows), indices, rows)]
    b = scaled_b(p, at, p.batch if p.grouped_k else p.experts or p.batch)
    d = matrices(p, at, "d", p.experts if p.grouped_k else p.batch, p.m, columns)
    bias = torch.zeros(p.experts or 1, p.n)
    if p.bias:
        bias = memory(at["bias"], DTYPES[p.out_dtype], *bias.shape)
    if not p.experts:
        d.copy_(finished(p, a @ b + bias))
        return

    last = memory(at["scale_d"], torch.float32, p.m, 1) if p.scale_d else torch.ones(p.m, 1)
    end = 0
    for i, offset in enumerate(memory(at["offsets"], torch.int32, p.experts).tolist()):
        own = slice(end, end := max(end, min(offset, p.k if p.grouped_k else p.m)))
        if p.grouped_k:
            assert p.layout == "tn"
            d[i] = finished(p, a[0, :, own] @ b[0, own])
        else:
            d[0, own] = finished(p, a[0, own] @ b[i] + bias[i]) * last[own]
