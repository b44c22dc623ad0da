"""Writes weights as checkpoints store them. It shares no code with tilesmith's readers."""

from dataclasses import dataclass

import numpy as np
import torch

E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
FP8 = torch.float8_e4m3fn


def words(nibbles, dim, order=range(8)):
    """Eight neighbours along `dim` in an int32, from its low bits up in that order."""
    eights = nibbles.long().movedim(dim, -1).unflatten(-1, (-1, 8))[..., list(order)]
    return (eights << torch.arange(0, 32, 4)).sum(-1).int().movedim(-1, dim).contiguous()


@dataclass(frozen=True)
class Case:
    format: str
    b_dtype: str = "i4"
    group: int | str = 128  # Or "row", "tensor" or "none".
    zeros: bool = False
    g_idx: str = ""  # Or "sorted" or "shuffled".
    dtype: torch.dtype = torch.float16
    least_zero: int = 0

    def __str__(self):
        parts = (self.format, self.b_dtype, self.group, "zeros" * self.zeros, self.g_idx)
        return "-".join(str(part) for part in (*parts, str(self.dtype)[6:]) if part)


CASES = [
    Case("gptq", zeros=True, g_idx="shuffled"),
    Case("gptq", group=32, zeros=True, g_idx="sorted"),
    Case("gptq", group="row", zeros=True, g_idx="sorted"),
    Case("gptq_v2", group=64, zeros=True, g_idx="shuffled", dtype=torch.bfloat16),
    Case("awq", zeros=True),
    Case("compressed_tensors", dtype=torch.bfloat16),
    Case("compressed_tensors", group=32, zeros=True, g_idx="shuffled", dtype=torch.bfloat16),
    Case("compressed_tensors", group="row", dtype=torch.bfloat16),
    Case("compressed_tensors", "i8", group=64),
    Case("mxfp4", "e2m1", group=32, dtype=torch.bfloat16),
    Case("plain", "e2m1", group=32),
    Case("plain", group=64, zeros=True),
    Case("plain", group="none"),
    Case("plain", "i8", group="row", dtype=torch.bfloat16),
    Case("plain", "e4m3", group="tensor"),
    Case("plain", "e4m3", dtype=torch.bfloat16),
    Case("block_fp8", "e4m3", dtype=torch.bfloat16),
    Case("block_fp8", "e4m3", group="per_row"),
]


class Weight:
    """Random codes, with powers of two for scales, so that sums of small integers are exact."""

    def __init__(self, case, n=144, k=384, seed=0):
        self.case, self.n, self.k = case, n, k
        stream = np.random.RandomState(seed)  # Its numbers are the same in every version.

        def draw(low, high, *shape):
            return torch.from_numpy(stream.randint(low, high, shape))

        size = {"per_row": 128}.get(case.group, case.group if isinstance(case.group, int) else k)
        self.g_idx = (torch.arange(k) // size).int()
        if case.g_idx == "shuffled":
            self.g_idx = self.g_idx[stream.permutation(k)]
        lines = torch.arange(n)
        if case.group == "tensor" or (case.format == "block_fp8" and case.group == 128):
            lines //= n if case.group == "tensor" else 128
        self.exponents = draw(-3, 0, int(lines[-1]) + 1, k // size) * (case.group != "none")
        self.zeros = torch.full((n, k // size), 8)
        if case.zeros:
            self.zeros = draw(case.least_zero, 16, n, k // size)
        self.codes = draw(-128, 128, n, k) if case.b_dtype == "i8" else draw(0, 16, n, k)

        if case.b_dtype == "e4m3":
            self.codes = (self.codes - 8).to(FP8)
        values = E2M1[self.codes] if case.b_dtype == "e2m1" else self.codes.float()
        if case.b_dtype == "i4":
            values = values - self.zeros[:, self.g_idx]
        self.values = values * 2.0 ** self.exponents[lines][:, self.g_idx]

    def arrays(self, device="cpu"):
        case, codes, zeros = self.case, self.codes, self.zeros
        scales = (2.0**self.exponents).to(case.dtype)
        if case.b_dtype == "e2m1":
            scales = (self.exponents + 127).to(torch.uint8)
        if case.group == "tensor":
            scales = scales.view(1)

        if case.format in ("gptq", "gptq_v2"):
            stored = words(zeros.T, 1) - 0x11111111 * (case.format == "gptq")
            arrays = dict(qweight=words(codes.T, 0), scales=scales.T, qzeros=stored)
        elif case.format == "awq":
            qweight, qzeros = (words(x.T, 1, (0, 2, 4, 6, 1, 3, 5, 7)) for x in (codes, zeros))
            arrays = dict(qweight=qweight, scales=scales.T, qzeros=qzeros)
        elif case.format == "compressed_tensors":
            as_bytes = (codes + 128).to(torch.uint8).view(torch.int32)
            arrays = dict(
                weight_packed=words(codes, 1) if case.b_dtype == "i4" else as_bytes,
                weight_scale=scales,
                weight_zero_point=words(zeros, 0),
                weight_shape=torch.tensor(codes.shape),
            )
        elif case.format == "mxfp4":
            blocks = words(codes, 1).view(torch.uint8).view(self.n, -1, 16)
            arrays = dict(blocks=blocks, scales=scales)
        elif case.format == "block_fp8":
            arrays = dict(weight=codes, weight_scale_inv=scales.float())
        else:
            kind = {"i8": torch.int8, "e4m3": FP8}.get(case.b_dtype, torch.uint8)
            arrays = dict(codes=codes.to(kind), scales=scales, zeros=zeros.to(torch.uint8))

        if case.g_idx:
            arrays["weight_g_idx" if case.format == "compressed_tensors" else "g_idx"] = self.g_idx
        return {
            name: array.to(device)
            for name, array in arrays.items()
            if (case.zeros or "zero" not in name) and (case.group != "none" or name != "scales")
        }


def assert_same_bytes(arrays, expected):
    assert arrays.keys() == expected.keys()
    for name, array in arrays.items():
        assert (array.dtype, array.shape) == (expected[name].dtype, expected[name].shape), name
        first, second = (x.cpu().flatten().view(torch.uint8) for x in (array, expected[name]))
        assert torch.equal(first, second), name
