"""Tests that run both on a GPU and, with a stand-in for its multiplication, on the CPU."""

import io

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import tilesmith
from checkpoints import CASES, FP8, Case, Weight, assert_same_bytes
from tilesmith.torch import QuantisedLinear, dequantise

each_case = pytest.mark.parametrize("case", CASES, ids=str)
PERMUTED, BLOCKS = CASES[0], Case("block_fp8", "e4m3", dtype=torch.bfloat16)
SCHEMES = [
    ("int4", {}, 0.13),
    ("int4", {"group": 32, "zero_points": True}, 0.09),
    ("int4", {"group": 0}, 0.14),
    ("mxfp4", {}, 0.13),
    ("int8", {}, 0.01),
    ("int8", {"group": 64}, 0.01),
    ("e4m3", {}, 0.03),
    ("block_fp8", {}, 0.045),
]


def small(*shape, dtype=torch.float16):
    return torch.randint(-1, 2, shape).to(dtype)


def assert_rounds_to(result, exact):
    assert_close(result.cpu(), exact.to(result.dtype), rtol=0, atol=0)


def relative_error(result, expected):
    return float((result.float() - expected.float()).norm() / expected.float().norm())


class Anywhere:
    device: str

    @pytest.fixture(autouse=True)
    def seeded(self):
        torch.manual_seed(0)
        torch.compiler.reset()

    def packed(self, case):
        weight = Weight(case)
        packed = tilesmith.pack(weight.arrays(self.device), case.format, dtype=case.dtype)
        return packed, weight.values.double()

    def layer(self, case):
        """With its exact weight and bias."""
        weight, bias = Weight(case), small(144, dtype=case.dtype)
        tensors = weight.arrays(self.device) | {"bias": bias}
        layer = QuantisedLinear.from_checkpoint(tensors, case.format, dtype=case.dtype)
        return layer, weight.values.double(), bias.double()

    def inputs(self, case, *rows):
        """448 is the largest e4m3, so fp8 activations get a scale of 1."""
        x = small(*rows, 384, dtype=case.dtype) * (448 if case.format == "block_fp8" else 1)
        return x.to(self.device), x.double()

    @each_case
    def test_unpacks_to_what_went_in(self, case):
        packed, values = self.packed(case)
        assert_same_bytes(tilesmith.unpack(packed), Weight(case).arrays())
        assert_rounds_to(dequantise(packed), values)
        assert (packed.permutation is not None) == (case.g_idx == "shuffled")

    @each_case
    def test_a_layer_from_a_checkpoint_is_exact(self, case):
        layer, weight, bias = self.layer(case)
        x, exact = self.inputs(case, 3, 7)
        with tilesmith.record() as problems:
            assert_rounds_to(layer(x), exact @ weight.T + bias)
        assert list(problems) == [layer.problem(21)]

    @pytest.mark.parametrize("rows", [(), (0,), (1,), (130,)], ids=str)
    @pytest.mark.parametrize("case", [PERMUTED, BLOCKS], ids=str)
    def test_a_layer_takes_any_number_of_rows(self, case, rows):
        layer, weight, bias = self.layer(case)
        x, exact = self.inputs(case, *rows)
        assert_rounds_to(layer(x), exact @ weight.T + bias)

    @pytest.mark.parametrize("case", [PERMUTED, CASES[4]], ids=str)
    def test_matmul_takes_a_packed_weight_with_an_epilogue(self, case):
        packed, weight = self.packed(case)
        wide, c, bias = small(5, 400), small(5, 144), small(144)
        scale_a = 2 ** small(5, 1, dtype=torch.float32)
        exact = 2 * scale_a * (wide[:, 8:392].double() @ weight.T) + 3 * c + bias
        wide, out, bias, scale_a = (x.to(self.device) for x in (wide, c, bias, scale_a))
        more = dict(alpha=2, beta=3, bias=bias, scale_a=scale_a, activation="relu")
        assert tilesmith.matmul(wide[:, 8:392], packed, out=out, c=out, **more) is out
        assert_rounds_to(out, exact.relu())

    @pytest.mark.parametrize(
        "lines_a, lines_b, k", [(1, 128, 256), (1, 1, 256), (128, 128, 256), (1, 128, 128)]
    )
    def test_matmul_takes_block_scales(self, lines_a, lines_b, k):
        def operand(rows, lines):
            codes = small(rows, k, dtype=FP8)
            scales = 2 ** small(-(-rows // lines), k // 128, dtype=torch.float32)
            spread = scales.repeat_interleave(lines, 0)[:rows].repeat_interleave(128, 1)
            scales = scales.T.contiguous().T if lines == 1 else scales
            return codes.to(self.device), scales.to(self.device), codes.double() * spread

        (a, scale_a, exact_a), (b, scale_b, exact_b) = operand(131, lines_a), operand(272, lines_b)
        with tilesmith.record() as problems:
            result = tilesmith.matmul(a, b.T, scale_a=scale_a, scale_b=scale_b.T)
        assert_rounds_to(result, exact_a @ exact_b.T)
        kinds = tuple("group128" if lines == 1 else "block128" for lines in (lines_a, lines_b))
        assert [(p.scale_a, p.scale_b) for p in problems] == [kinds]

    @pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
    def test_quantises_activations_as_pytorch_would(self, dtype):
        wide = (torch.randn(3, 11, 656) * 10 ** torch.randn(3, 11, 1)).clamp(-6e4, 6e4).to(dtype)
        wide[1, 2] = 0
        codes, scales = tilesmith.quantise_activations(wide.to(self.device)[..., 8:648])
        groups = wide[..., 8:648].float().unflatten(-1, (5, 128))
        largest = groups.abs().amax(-1, True).clamp(min=2**-100)
        expected = (groups * (torch.tensor(448.0) / largest)).flatten(-2).to(FP8)
        assert_same_bytes({"codes": codes}, {"codes": expected})
        assert_rounds_to(scales, largest[..., 0].double() / 448)
        assert scales.stride() == (11, 1, 33)

    @pytest.mark.parametrize("scheme, options, most_error", SCHEMES, ids=str)
    def test_rounding_stays_near_the_layer(self, scheme, options, most_error):
        linear = nn.Linear(256, 144, device=self.device, dtype=torch.bfloat16)
        with torch.no_grad():
            linear.weight.normal_()[3] = 0
            layer = QuantisedLinear.from_linear(linear, scheme, **options)
            x = torch.randn(16, 256, device=self.device, dtype=torch.bfloat16)
            assert relative_error(layer(x), linear(x)) < most_error
            assert not dequantise(layer.packed)[3].any()

    @pytest.mark.parametrize("case", [PERMUTED, BLOCKS], ids=str)
    def test_compiles_without_a_break_for_any_number_of_rows(self, case):
        layer, weight, bias = self.layer(case)
        # On the CPU, Inductor would spend a minute on finding and trying a C++ compiler.
        backend = "aot_eager" if self.device == "cpu" else "inductor"
        compiled = torch.compile(layer, fullgraph=True, backend=backend)
        for rows in (4, 9, 17):
            x, exact = self.inputs(case, 2, rows)
            assert_rounds_to(compiled(x), exact @ weight.T + bias)

    @pytest.mark.parametrize("compiled", [False, True])
    @pytest.mark.parametrize("case", [PERMUTED, BLOCKS], ids=str)
    def test_gradients_pass_through_a_layer(self, case, compiled):
        layer, weight, _ = self.layer(case)
        layer.bias.requires_grad_()
        x, grad = self.inputs(case, 2, 3)[0].requires_grad_(), small(2, 3, 144, dtype=case.dtype)
        run = torch.compile(layer, fullgraph=True, backend="aot_eager") if compiled else layer
        run(x).backward(grad.to(self.device))
        assert_close(x.grad.cpu(), (grad.double() @ weight).to(case.dtype), rtol=0.02, atol=0.25)
        assert_rounds_to(layer.bias.grad, grad.double().sum((0, 1)))

    @pytest.mark.parametrize("case", [PERMUTED, BLOCKS], ids=str)
    def test_a_saved_layer_computes_the_same(self, case):
        layer, weight, bias = self.layer(case)
        file = io.BytesIO()
        torch.save(nn.Sequential(layer).state_dict(), file)
        file.seek(0)
        state = torch.load(file, map_location="cpu")
        x, exact = self.inputs(case, 5)
        made = QuantisedLinear.from_state_dict(state, "0.").to(self.device)
        assert_rounds_to(made(x), exact @ weight.T + bias)

        other = Weight(case, seed=1).arrays(self.device) | {"bias": torch.zeros(144)}
        loaded = QuantisedLinear.from_checkpoint(other, case.format, dtype=case.dtype)
        nn.Sequential(loaded).load_state_dict(state)
        assert_rounds_to(loaded(x), exact @ weight.T + bias)
