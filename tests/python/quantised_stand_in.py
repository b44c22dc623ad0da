"""Takes the GPU's place for quantised calls. It reads the packed order as the docs describe it."""

import ctypes

import torch

import tilesmith
from checkpoints import E2M1
from tilesmith.torch._launch import DTYPES


def memory(address, dtype, *shape):
    size = torch.Size(shape).numel() * dtype.itemsize
    buffer = (ctypes.c_char * size).from_address(address)
    return torch.frombuffer(buffer, dtype=dtype).view(shape)


def packed_codes(p, address):
    """A lane is a row of eight and a quarter; its pairs go by the halves of k and of the strip."""
    if p.b_dtype in ("i4", "e2m1"):
        both = memory(address, torch.uint8, p.n * p.k // 2)
        codes = torch.stack([both & 15, both >> 4], 1).view(p.n // 16, -1, 8, 4, 4, 2, 2, 2)
        # strip, unit, row, quarter, step, second, half of k, half of the strip
        return codes.permute(0, 7, 2, 1, 4, 6, 3, 5).reshape(p.n, p.k).long()
    codes = memory(address, DTYPES[p.b_dtype], p.n // 16, p.k // 32, 8, 4, 2, 2, 2, 2).float()
    # strip, unit, row, quarter, step, half of k, half of the strip, second
    return codes.permute(0, 6, 2, 1, 4, 5, 3, 7).reshape(p.n, p.k)


def packed_groups(p, address, dtype):
    size = p.k if p.scale_b == "row" else int(p.scale_b[5:])
    table = memory(address, dtype, p.n // 16, p.k // size, 8, 2).float()
    return table.permute(0, 3, 2, 1).reshape(p.n, -1).repeat_interleave(size, 1)


def packed_weight(p, at):
    codes = packed_codes(p, at["b"])
    if p.b_dtype == "e2m1":
        return E2M1[codes] * 2 ** (packed_groups(p, at["scale_b"], torch.uint8) - 127)
    if p.b_dtype == "i4":
        codes = codes - (packed_groups(p, at["zero_b"], torch.uint8) if p.zero_b else 8)
    if p.scale_b.startswith("group"):
        return codes * packed_groups(p, at["scale_b"], DTYPES[p.dtype])
    return codes * factors(p.scale_b, at["scale_b"], p.n, p.k)


def factors(kind, address, lines, k):
    if kind == "none":
        return 1
    if kind in ("tensor", "row"):
        return memory(address, torch.float32, lines if kind == "row" else 1, 1)
    if kind == "group128":
        return memory(address, torch.float32, k // 128, lines).T.repeat_interleave(128, 1)
    blocks = memory(address, torch.float32, -(-lines // 128), k // 128)
    return blocks.repeat_interleave(128, 0)[:lines].repeat_interleave(128, 1)


def compute(call, out_address):
    p, at = tilesmith.Problem(**call.fields()), call.addresses()
    assert (p.layout, p.batch, p.ldb, p.ldc, p.ldd) == ("nt", 1, 0, 0, 0)
    if p.m == 0:
        return
    rows = memory(at["a"], DTYPES[p.dtype], (p.m - 1) * (p.lda or p.k) + p.k)
    a = rows.as_strided((p.m, p.k), (p.lda or p.k, 1)).float()
    if p.b_dtype:
        b = packed_weight(p, at)
    else:
        b = memory(at["b"], DTYPES[p.dtype], p.n, p.k).float()
        b = b * factors(p.scale_b, at["scale_b"], p.n, p.k)
    x = p.alpha * (a * factors(p.scale_a, at["scale_a"], p.m, p.k)).double() @ b.double().T
    if p.beta:
        x += p.beta * memory(at["c"], DTYPES[p.out_dtype], p.m, p.n)
    if p.bias:
        x += memory(at["bias"], DTYPES[p.out_dtype], p.n)
    activated = {"none": x, "relu": x.relu()}[p.activation]
    memory(out_address, DTYPES[p.out_dtype], p.m, p.n).copy_(activated)
