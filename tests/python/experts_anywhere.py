"""Tests of experts and gates that run both on a GPU and, with a stand-in, on the CPU.

They share their types and sizes, since on a GPU each new kernel is a compile.
"""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close

import tilesmith
from checkpoints import FP8, Case, Weight
from quantised_anywhere import assert_rounds_to, relative_error
from tilesmith.torch import combine_rows, fuse_mlps, sort_tokens, switch_experts

BF16 = torch.bfloat16
EXPERTS, ROWS, TOKENS, N, K = 4, 48, 24, 256, 128
ENDS = [7, 7, 30, 45]  # One expert is empty, and three rows are left over.
# Of the difference's norm over the result's. Each side rounds several times, to 8 bits.
ROUNDING = 2**-6


def by_experts(a, b, ends=ENDS, bias=None):
    """The rows up to the last offset."""
    owners = torch.bucketize(torch.arange(ends[-1]), torch.tensor(ends), right=True)
    a, b = a.cpu().double(), b.cpu().double()
    parts = zip([0, *ends], ends, b, strict=False)
    x = torch.cat([a[begin:end] @ matrix for begin, end, matrix in parts])
    return x if bias is None else x + bias.cpu().double()[owners]


def assert_near(result, expected, what=""):
    assert result.shape == expected.shape, what
    error = relative_error(result.detach().cpu(), expected.detach().cpu())
    assert error < ROUNDING, f"{what} is off by {error}"


class Mlp(nn.Module):
    def __init__(self, act_fn=F.silu, bias=False):
        super().__init__()
        self.gate_proj, self.up_proj = (nn.Linear(K, N // 2, bias) for _ in range(2))
        self.down_proj, self.act_fn = nn.Linear(N // 2, K, bias), act_fn

    def forward(self, x):
        return self.down_proj(self.act_fn(self.gate_proj(x)) * self.up_proj(x))


def tiny_model(family, **options):
    """With weights large enough for the experts to matter, and for gpt-oss to clamp."""
    transformers = pytest.importorskip("transformers", "5.17")
    sizes = dict(vocab_size=32, hidden_size=K, intermediate_size=N // 2, num_hidden_layers=1)
    sizes |= dict(num_attention_heads=2, num_key_value_heads=2, head_dim=K // 2)
    if family != "Llama":
        sizes |= dict(num_local_experts=EXPERTS, num_experts_per_tok=ROWS // TOKENS)
    if family == "Qwen3Moe":
        sizes |= dict(moe_intermediate_size=N // 2)
    config = getattr(transformers, f"{family}Config")(**sizes | options)
    model = transformers.AutoModelForCausalLM.from_config(config, experts_implementation="eager")
    for name, parameter in model.named_parameters():
        if ".mlp." in name:
            nn.init.normal_(parameter, std=0.4 if "gate_up" in name else 0.1)
    return model.eval()


class Anywhere:
    device: str

    @pytest.fixture(autouse=True)
    def seeded(self):
        torch.manual_seed(0)
        torch.compiler.reset()

    def small(self, *shape, dtype=BF16):
        return torch.randint(-1, 2, shape).to(self.device, dtype)

    def normal(self, *shape, dtype=BF16):
        return torch.randn(shape).to(self.device, dtype)

    def powers(self, *shape):
        return 2 ** self.small(*shape, dtype=torch.float32)

    def offs(self, ends=ENDS):
        return torch.tensor(ends, dtype=torch.int32, device=self.device)

    def choices(self, tokens=TOKENS, experts=EXPERTS, top_k=ROWS // TOKENS):
        weights, choices = torch.rand(tokens, experts).topk(top_k)
        return choices.to(self.device), weights.to(self.device, BF16)

    @pytest.mark.parametrize("ends", [ENDS, [0, 0, ROWS, ROWS], [0] * EXPERTS], ids=str)
    def test_each_expert_multiplies_its_rows_and_the_rest_are_left(self, ends):
        a, b = self.small(ROWS, K), self.small(EXPERTS, N, K).mT
        out = torch.full((ROWS, N), 7, dtype=BF16, device=self.device)
        assert tilesmith.grouped_matmul(a, b, offs=self.offs(ends), out=out) is out
        assert_rounds_to(out[: ends[-1]], by_experts(a, b, ends))
        assert (out[ends[-1] :] == 7).all()

    def test_offsets_divide_k(self):
        a, b = self.small(ROWS, N).T, self.small(ROWS, K)
        a[:, ENDS[-1] :] = torch.nan
        parts = zip([0, *ENDS], ENDS, strict=False)
        exact = torch.stack([a[:, i:j].double() @ b[i:j].double() for i, j in parts]).cpu()
        for left, right in ((a, b), (a.contiguous(), b.T.contiguous().T)):
            assert_rounds_to(tilesmith.grouped_matmul(left, right, offs=self.offs()), exact)

    def test_offsets_divide_the_columns(self):
        a, b = self.small(EXPERTS, N, K), self.small(ROWS, K).T
        result = tilesmith.grouped_matmul(a, b, offs=self.offs())
        assert_rounds_to(result[:, : ENDS[-1]], by_experts(b.T, a.mT).T)

    def test_fp8_with_scales_by_row(self):
        a, b = self.small(ROWS, K, dtype=FP8), self.small(EXPERTS, N, K, dtype=FP8).mT
        scale_a, scale_b = self.powers(ROWS), self.powers(EXPERTS, N)
        result = tilesmith.grouped_matmul(a, b, offs=self.offs(), scale_a=scale_a, scale_b=scale_b)
        exact = by_experts(a.float() * scale_a[:, None], b.float() * scale_b[:, None])
        assert_rounds_to(result[: ENDS[-1]], exact)

    def test_fp8_with_scales_by_block(self):
        weights = [Weight(Case("block_fp8", "e4m3"), N, 2 * K, seed) for seed in range(EXPERTS)]
        arrays = self.stacked(weights)
        a, scale_a = self.small(ROWS, 2 * K, dtype=FP8), self.powers(2, ROWS).T
        values = torch.stack([weight.values.T for weight in weights])
        exact = by_experts(a.float() * scale_a.repeat_interleave(128, 1), values)
        for b, scale_b in (
            (arrays["weight"].mT, arrays["weight_scale_inv"].mT),
            (tilesmith.pack(arrays, "block_fp8"), None),
        ):
            scales = dict(scale_a=scale_a, scale_b=scale_b)
            result = tilesmith.grouped_matmul(a, b, offs=self.offs(), **scales)
            assert_rounds_to(result[: ENDS[-1]], exact)

    def stacked(self, weights):
        each = [weight.arrays() for weight in weights]
        return {name: torch.stack([x[name] for x in each]).to(self.device) for name in each[0]}

    @pytest.mark.parametrize(
        "case",
        [Case("mxfp4", "e2m1", 32, dtype=BF16), Case("awq", zeros=True, dtype=BF16)],
        ids=str,
    )
    def test_packed_experts_with_all_the_rest(self, case):
        weights = [Weight(case, N, 2 * K, seed) for seed in range(EXPERTS)]
        packed = tilesmith.pack(self.stacked(weights), case.format, dtype=BF16)
        a, bias, scale_d = self.small(TOKENS, 2 * K), self.small(EXPERTS, N), self.powers(ROWS)
        indices = torch.randint(TOKENS, (ROWS,), dtype=torch.int32, device=self.device)
        routing = dict(offs=self.offs(), a_indices=indices, scale_d=scale_d)
        with tilesmith.record() as problems:
            result = tilesmith.grouped_matmul(
                a, packed, bias=bias, gate="silu", interleaved=True, **routing
            )
        x = by_experts(a[indices], torch.stack([weight.values.T for weight in weights]), bias=bias)
        expected = F.silu(x[:, ::2]) * x[:, 1::2] * scale_d[: ENDS[-1], None].cpu()
        assert_near(result[: ENDS[-1]], expected)
        fields = dict(experts=EXPERTS, a_rows=TOKENS, scale_d=True, gate="silu", interleaved=True)
        assert list(problems) == [packed.problem(ROWS, bias=True, **fields)]

    def test_a_gate_with_a_packed_weight(self):
        weight = Weight(Case("gptq", zeros=True, g_idx="shuffled"), N, 2 * K)
        a = self.small(2, 3, 2 * K, dtype=torch.float16)
        result = tilesmith.matmul(
            a, tilesmith.pack(weight.arrays(self.device), "gptq"), gate="gelu"
        )
        x, y = (a.cpu().float() @ weight.values.T).chunk(2, -1)
        assert_near(result, F.gelu(x) * y)

    @pytest.mark.parametrize(
        "tokens, experts, top_k", [(0, 3, 2), (1, 1, 1), (16, 128, 8), (700, 5, 3), (4099, 33, 11)]
    )
    @pytest.mark.parametrize("dtype", [BF16, torch.float16, torch.float32], ids=str)
    def test_tokens_are_sorted_and_their_rows_summed(self, tokens, experts, top_k, dtype):
        choices = torch.randint(-1, experts + 1, (tokens, top_k))
        choices[::5, 0] += 2**32  # Its low half would be an expert.
        weights = torch.rand(tokens, top_k).to(dtype)
        routing = sort_tokens(choices.to(self.device), weights.to(self.device), experts)
        served = (choices >= 0) & (choices < experts)
        buckets, order = torch.where(served, choices, experts).flatten().sort(stable=True)
        expected = (
            buckets.bincount(minlength=experts + 1).cumsum(0)[:-1].int(),
            torch.where(buckets < experts, order // top_k, -1).int(),
            (weights * served).flatten()[order].float(),
            torch.where(served, order.argsort().view(tokens, top_k), -1).int(),
        )
        assert_close(tuple(x.cpu() for x in routing), expected, rtol=0, atol=0)

        rows = torch.randn(tokens * top_k, 24 if tokens > 100 else 520).to(dtype)
        rows[buckets == experts] = torch.nan
        sums = torch.zeros(tokens, rows.shape[1])
        for places in expected[3].T:
            sums += torch.where(places[:, None] >= 0, rows[places], 0)
        assert_rounds_to(combine_rows(rows.to(self.device), routing), sums)

    def expert_layers(self, family):
        """tilesmith's in bf16, and the plain one in f32 on the same values."""
        model = tiny_model(family).to(self.device, BF16)
        plain = copy.deepcopy(model).float()
        assert switch_experts(model) == ["model.layers.0.mlp.experts"]
        return (x.model.layers[0].mlp.experts for x in (model, plain))

    @pytest.mark.parametrize("family", ["Qwen3Moe", "Mixtral", "GptOss"])
    def test_an_expert_layer_is_two_fused_products(self, family):
        ours, plain = self.expert_layers(family)
        x, (choices, weights) = self.normal(TOKENS, K), self.choices()
        with torch.no_grad(), tilesmith.record() as problems:
            assert_near(ours(x, choices, weights), plain(x.float(), choices, weights.float()))
        up, down = problems
        assert (up.a_rows, up.gate) == (TOKENS, "function" if family == "GptOss" else "silu")
        assert down.scale_d and sum(problems.values()) == 2

    def test_an_invariant_expert_layer_gives_a_token_the_same_bits_in_any_batch(self):
        ours, _ = self.expert_layers("Qwen3Moe")
        switch_experts(ours, invariant=True)
        inputs = self.normal(TOKENS, K), *self.choices()
        with torch.no_grad(), tilesmith.record() as problems:
            assert torch.equal(ours(*(x[5:6] for x in inputs)), ours(*inputs)[5:6])
        assert [problem.invariant for problem in problems] == [True] * 4
        with pytest.raises(ValueError, match="invariant experts need ordinary 16-bit weights"):
            ours.double()(*inputs)

    def test_an_expert_layer_trains(self):
        (choices, weights), x, grad = self.choices(), self.normal(TOKENS, K), self.normal(TOKENS, K)
        grads = []
        for layer in self.expert_layers("Qwen3Moe"):
            leaves = [y.to(layer.down_proj.dtype).detach().requires_grad_() for y in (x, weights)]
            result = layer(leaves[0], choices, leaves[1])
            wanted = [*leaves, *layer.parameters()]
            grads.append(torch.autograd.grad(result, wanted, grad.to(result.dtype)))
        for name, ours, plain in zip(("x", "weights", "up", "down"), *grads, strict=True):
            assert_near(ours, plain, f"the gradient of {name}")

    def test_an_mlp_is_fused(self):
        mlp = Mlp().to(self.device, BF16)
        plain, x = copy.deepcopy(mlp).float(), self.normal(2, 3, K)
        assert fuse_mlps(mlp) == [""]
        with torch.no_grad(), tilesmith.record() as problems:
            assert_near(mlp(x), plain(x.float()))
        assert list(problems) == [tilesmith.Problem(6, N, K, "bf16", "nt", gate="silu")]

    def test_a_fused_mlp_keeps_the_promise_of_its_invariant_layers(self):
        mlp = Mlp().to(self.device, BF16)
        fuse_mlps(mlp)
        tilesmith.torch.switch_linears(mlp, invariant=True)
        x = self.normal(TOKENS, K)
        with torch.no_grad(), tilesmith.record() as problems:
            inferred = mlp(x)
        assert [problem.invariant for problem in problems.elements()] == [True] * 3
        assert torch.equal(inferred, mlp(x))
