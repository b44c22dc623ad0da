"""For each kind of problem, PyTorch's way and tilesmith's on the same operands."""

import copy
import math
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from turns import Work

import tilesmith
import tilesmith.torch
from tilesmith import Problem

DEVICE = "cuda"
BF16, FP8 = torch.bfloat16, torch.float8_e4m3fn
ROTATED_L2S = 8
POPULARITY_SIGMA = 0.5
E2M1_MAGNITUDES = (0, 0.5, 1, 1.5, 2, 3, 4, 6)
E8M0_BIAS = 127


@dataclass
class Contest:
    theirs: Work
    ours: Work
    copies: int
    # Of the difference's norm over the result's. Each side rounds its result to 8 bits.
    tolerance: float = 2**-7


def l2_bytes() -> int:
    return int(torch.cuda.get_device_properties(0).L2_cache_size)


def normal(*shape: int, std: float = 1.0) -> Tensor:
    return torch.empty(shape, dtype=BF16, device=DEVICE).normal_(std=std)


def routed(tokens: int, experts: int, top_k: int) -> tuple[Tensor, Tensor]:
    """Each token's experts and their weights: the best by popularity plus Gumbel noise."""
    generator = torch.Generator().manual_seed(0)
    popularity = POPULARITY_SIGMA * torch.randn(experts, generator=generator)
    noise = -torch.empty(tokens, experts).exponential_(generator=generator).log()
    scores, choices = (popularity + noise).topk(top_k)
    return choices.to(DEVICE), scores.softmax(1).to(DEVICE, BF16)


def copies_for(choices: Tensor, expert_bytes: float) -> int:
    """The weights that are read fill the L2 eight times. No operand is used twice in a row."""
    return max(2, math.ceil(ROTATED_L2S * l2_bytes() / (len(choices.unique()) * expert_bytes)))


def offsets_and_copies(p: Problem, weight_bytes: float) -> tuple[Tensor, int]:
    top_k = 2 if p.experts <= 8 else 8  # As in Mixtral, and in Qwen3 and DeepSeek.
    if p.m % top_k:
        raise ValueError(f"m is {p.m}; each token has {top_k} rows")
    choices, _ = routed(p.m // top_k, p.experts, top_k)
    offs = choices.flatten().bincount(minlength=p.experts).cumsum(0).int()
    return offs, copies_for(choices, p.n * p.k * weight_bytes)


def in_bf16(p: Problem) -> Contest:
    offs, copies = offsets_and_copies(p, 2)
    operands = [(normal(p.m, p.k), normal(p.experts, p.n, p.k).mT) for _ in range(copies)]
    return Contest(
        lambda i: F.grouped_mm(*operands[i], offs=offs),
        lambda i: tilesmith.grouped_matmul(*operands[i], offs=offs),
        copies,
    )


def in_fp8(p: Problem) -> Contest:
    offs, copies = offsets_and_copies(p, 1)
    a = [normal(p.m, p.k).to(FP8) for _ in range(copies)]
    b = [normal(p.experts, p.n, p.k).to(FP8).mT for _ in range(copies)]
    scale_a = [torch.rand(p.m, device=DEVICE) + 0.5 for _ in range(copies)]
    scale_b = [torch.rand(p.experts, p.n, device=DEVICE) + 0.5 for _ in range(copies)]
    return Contest(
        lambda i: torch._scaled_grouped_mm(
            a[i], b[i], scale_a[i], scale_b[i], offs=offs, out_dtype=BF16, use_fast_accum=True
        ),
        lambda i: tilesmith.grouped_matmul(
            a[i], b[i], offs=offs, scale_a=scale_a[i], scale_b=scale_b[i]
        ),
        copies,
        2**-5,  # Fast accumulation keeps only about 14 bits of a sum.
    )


def mxfp4_experts(p: Problem) -> tuple[tilesmith.PackedWeight, Tensor]:
    """Rounded normal numbers, packed from gpt-oss's arrays; and what they stand for."""
    x = normal(p.experts, p.n, p.k // 32, 32, std=2)
    magnitudes = x.new_tensor(E2M1_MAGNITUDES)
    codes = torch.bucketize(x.abs(), (magnitudes[1:] + magnitudes[:-1]) / 2, out_int32=True)
    exponents = torch.randint(-2, 1, x.shape[:-1], device=DEVICE)
    values = magnitudes.index_select(0, codes.flatten()).view(x.shape).copysign_(x)
    values *= (2.0**exponents).to(BF16)[..., None]
    codes = codes.to(torch.uint8) + 8 * x.signbit().to(torch.uint8)
    blocks, scales = (
        codes[..., ::2] | codes[..., 1::2] << 4,
        (exponents + E8M0_BIAS).to(torch.uint8),
    )
    return tilesmith.pack({"blocks": blocks, "scales": scales}, "mxfp4"), values.flatten(2)


def in_mxfp4(p: Problem) -> Contest:
    offs, copies = offsets_and_copies(p, 17 / 32)
    a = [normal(p.m, p.k) for _ in range(copies)]
    first, values = mxfp4_experts(p)
    packed = [
        first._replace(codes=first.codes.clone(), scales=first.scales.clone())
        for _ in range(copies)
    ]
    plain = [values.clone().mT for _ in range(copies)]
    return Contest(
        lambda i: F.grouped_mm(a[i], plain[i], offs=offs),
        lambda i: tilesmith.grouped_matmul(a[i], packed[i], offs=offs),
        copies,
    )


def whole_layer(p: Problem) -> Contest:
    """All that follows the router, in the layer whose first product is `p`."""
    import transformers

    top_k = p.m // p.a_rows
    choices, weights = routed(p.a_rows, p.experts, top_k)
    copies = copies_for(choices, 3 * p.n * p.k)
    sizes = {"hidden_size": p.k, "moe_intermediate_size": p.n // 2, "num_hidden_layers": copies}
    config = transformers.Qwen3MoeConfig(num_experts=p.experts, num_experts_per_tok=top_k, **sizes)
    with torch.device("meta"):  # Making a whole model is what chooses the default.
        model = transformers.Qwen3MoeModel(config)
    theirs: Any = nn.ModuleList(layer.mlp.experts for layer in model.layers)
    ours = copy.deepcopy(theirs)
    tilesmith.torch.switch_experts(ours)
    for their_layer, our_layer in zip(theirs, ours, strict=True):
        for name, like in list(their_layer.named_parameters()):
            weight = nn.Parameter(normal(*like.shape, std=like.shape[-1] ** -0.5))
            setattr(their_layer, name, weight)
            setattr(our_layer, name, weight)
    x = [normal(p.a_rows, p.k) for _ in range(copies)]
    return Contest(
        lambda i: theirs[i](x[i], choices, weights),
        lambda i: ours[i](x[i], choices, weights),
        copies,
        2**-6,  # transformers rounds after each of five steps.
    )


def contest_of(p: Problem) -> Contest:
    torch.manual_seed(0)
    if p.a_rows:
        return whole_layer(p)
    if p.b_dtype == "e2m1":
        return in_mxfp4(p)
    return in_fp8(p) if p.dtype == "e4m3" else in_bf16(p)
