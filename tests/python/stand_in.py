"""Takes the GPU's place: computes a call on host memory from its problem and addresses alone."""

import ctypes
import math

import numpy as np

import tilesmith
from tilesmith._problem import ARRAY_TYPES

ACTIVATIONS = {
    "none": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2,
    "gelu_tanh": lambda x: x * (1 + np.tanh((2 / math.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2,
    "silu": lambda x: x / (1 + np.exp(-x)),
}


def matrices(address, dtype, batch, rows, cols, ld=0, stride=-1):
    dtype = np.dtype(ARRAY_TYPES.get(dtype, "float32"))
    if 0 in (batch, rows, cols):
        return np.zeros((batch, rows, cols), dtype)
    ld = ld or cols
    assert ld >= cols and stride >= -1
    stride = rows * ld if stride == -1 else stride
    count = (batch - 1) * stride + (rows - 1) * ld + cols
    memory = (ctypes.c_char * (count * dtype.itemsize)).from_address(address)
    steps = [step * dtype.itemsize for step in (stride, ld, 1)]
    return np.ndarray((batch, rows, cols), dtype, memory, strides=steps)


def compute(call, out_address):
    p = tilesmith.Problem(**call.fields())
    at = call.addresses() | {"d": out_address}

    def operand(x, dtype, rows, cols, letter="n"):
        assert at[x] % getattr(p, f"pointer_align_{x}") == 0
        place = getattr(p, f"ld{x}"), getattr(p, f"stride_{x}")
        if letter == "t":
            return matrices(at[x], dtype, p.batch, cols, rows, *place).swapaxes(1, 2)
        return matrices(at[x], dtype, p.batch, rows, cols, *place)

    a = operand("a", p.dtype, p.m, p.k, p.layout[0]).astype(float)
    x = p.alpha * a @ operand("b", p.dtype, p.k, p.n, p.layout[1])
    if p.scale_a != "none":
        x *= matrices(at["scale_a"], "f32", 1, p.m if p.scale_a == "row" else 1, 1)
    if p.scale_b != "none":
        x *= matrices(at["scale_b"], "f32", 1, 1, p.n if p.scale_b == "row" else 1)
    if p.beta:
        x += p.beta * operand("c", p.out_dtype, p.m, p.n)
    if p.bias:
        x += matrices(at["bias"], p.out_dtype, 1, 1, p.n)
    operand("d", p.out_dtype, p.m, p.n)[...] = ACTIVATIONS[p.activation](x)
