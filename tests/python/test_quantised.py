"""Quantised weights without a GPU: the library packs on the host, and a stand-in multiplies."""

import copy
import hashlib

import pytest

import stand_in
import tilesmith
from tilesmith import Problem

torch = pytest.importorskip("torch")

import quantised_stand_in  # noqa: E402
from checkpoints import FP8, Case, Weight, assert_same_bytes  # noqa: E402
from quantised_anywhere import (  # noqa: E402
    BLOCKS,
    PERMUTED,
    Anywhere,
    assert_rounds_to,
    small,
)
from tilesmith.torch import QuantisedLinear, dequantise, quantise_linears  # noqa: E402

nn = torch.nn
AWQ = Case("awq", zeros=True)


@pytest.fixture(autouse=True)
def multiplies(gpu, monkeypatch):
    monkeypatch.setattr(stand_in, "compute", quantised_stand_in.compute)


class TestOnCpu(Anywhere):
    device = "cpu"


def test_an_invariant_layer_asks_for_that(gpu):
    model = nn.Sequential(nn.Linear(128, 64).half())
    quantise_linears(model, invariant=True)
    x = torch.ones(3, 128).half()
    model(x)
    model(x.clone().requires_grad_()).sum().backward()
    torch.compile(model, backend="aot_eager", fullgraph=True)(x)
    assert [problem.invariant for problem in gpu.launched] == [True] * 3
    assert model[0].problem(3).invariant


def digest(arrays):
    content = (
        arrays[name].flatten().view(torch.uint8).numpy().tobytes() for name in sorted(arrays)
    )
    return hashlib.sha256(b"".join(content)).hexdigest()[:16]


# The digests are of what each format's own library packed from `Weight(case, 64, 256)`.
LIBRARIES = [
    (
        "auto-gptq 0.7.1",
        Case("gptq", zeros=True, g_idx="shuffled", least_zero=1),
        "19579b3936b696c1",
    ),
    (
        "auto-gptq 0.7.1",
        Case("gptq", group="row", zeros=True, g_idx="sorted", least_zero=1),
        "97f6bf512a8bf4cb",
    ),
    (
        "GPTQModel 7.7.0",
        Case("gptq_v2", group=64, zeros=True, g_idx="shuffled"),
        "39cca9422825c626",
    ),
    ("AutoAWQ 0.2.7", Case("awq", zeros=True), "22e01f1dd017a897"),
    ("compressed-tensors 0.21.0", Case("compressed_tensors"), "6750523fc48913f8"),
    (
        "compressed-tensors 0.21.0",
        Case("compressed_tensors", group=32, zeros=True),
        "e5038af788e02a2e",
    ),
    (
        "compressed-tensors 0.21.0",
        Case("compressed_tensors", group="row", zeros=True),
        "e68a6df40e798b93",
    ),
    ("compressed-tensors 0.21.0", Case("compressed_tensors", "i8", group=64), "d8972cddbc198183"),
    ("compressed-tensors 0.21.0", Case("mxfp4", "e2m1", group=32), "19dfb1eb3c893ec4"),
    (
        "compressed-tensors 0.13.0",
        Case("compressed_tensors", group=32, zeros=True, g_idx="shuffled"),
        "c13b38b8fdd287ee",
    ),
]


@pytest.mark.parametrize("library, case, expected", LIBRARIES, ids=lambda x: str(x))
def test_reads_what_the_formats_own_library_packed(library, case, expected):
    weight = Weight(case, 64, 256)
    assert digest(weight.arrays()) == expected
    assert_rounds_to(dequantise(tilesmith.pack(weight.arrays(), case.format)), weight.values)


def test_a_gptq_zero_point_of_0_has_borrowed_from_its_neighbour():
    arrays = Weight(Case("gptq", group="row", zeros=True), 16, 64).arrays()
    arrays["qzeros"] = torch.tensor([[0x7777776F, -0x11111111]], dtype=torch.int32)
    zeros = tilesmith.unpack(tilesmith.pack(arrays, "gptq"), plain=True)["zeros"]
    assert zeros.flatten().tolist() == [0] + [8] * 7 + [0] * 8


def test_every_bit_of_a_scale_and_of_a_code_comes_back():
    codes = torch.arange(256, dtype=torch.uint8).repeat(1 << 12).view(1 << 14, 64).view(FP8)
    for dtype in (torch.float16, torch.bfloat16):
        scales = torch.arange(-(1 << 15), 1 << 15, 4).add(1).short().view(dtype)[:, None]
        arrays = {"codes": codes, "scales": torch.where(scales.isnan(), 1, scales)}
        assert_same_bytes(tilesmith.unpack(tilesmith.pack(arrays, "plain")), arrays)


def test_any_weight_unpacks_to_the_plain_format():
    weight = Weight(PERMUTED)
    plain = tilesmith.unpack(tilesmith.pack(weight.arrays(), "gptq"), plain=True)
    assert torch.equal(plain["codes"], weight.codes) and torch.equal(plain["zeros"], weight.zeros)
    assert_rounds_to(dequantise(tilesmith.pack(plain, "plain")), weight.values)


def changed(case, n=144, k=384, **changes):
    arrays = Weight(case, n, k).arrays()
    return arrays | {name: change(arrays.get(name)) for name, change in changes.items()}


MISTAKES = [
    (changed(AWQ, n=24), "awq", ValueError, "n is 24.* multiple of 16"),
    (changed(Case("awq", group=32), k=96), "awq", ValueError, "k is 96.* multiple of 64"),
    (changed(Case("awq", group=16)), "awq", ValueError, "32, 64 or 128 of k, or all"),
    (changed(AWQ), "gptq", ValueError, "a group must be"),
    (changed(AWQ), "marlin", ValueError, "one of: gptq"),
    (changed(AWQ, scales=lambda x: x[:, :128]), "awq", ValueError, r"must be \(3, 144\)"),
    (changed(AWQ, scales=lambda x: x.float()), "awq", ValueError, "activations' type, bf16"),
    (changed(AWQ, scales=lambda x: x.long()), "awq", TypeError, "scales cannot be int64"),
    (changed(AWQ, scales=lambda x: None), "awq", ValueError, "scales is missing"),
    (changed(AWQ, scales=lambda x: x[0, :1]), "awq", ValueError, "zero_b needs"),
    (changed(AWQ, qzeros=lambda x: x.repeat(1, 2)), "awq", ValueError, r"must be \(3, 18\)"),
    (changed(AWQ, qweight=lambda x: x.long()), "awq", TypeError, "must be int32"),
    (changed(AWQ, qweight=lambda x: x[None]), "awq", ValueError, "must stack 1 experts"),
    (changed(AWQ, qweight=lambda x: x.numpy()), "awq", TypeError, "PyTorch tensor or a CuPy"),
    (changed(AWQ, zeros=lambda x: torch.ones(1)), "awq", ValueError, "zeros is unknown"),
    (changed(PERMUTED, g_idx=lambda x: x.clamp(max=1)), "gptq", ValueError, "must have 128"),
    (changed(PERMUTED, g_idx=lambda x: x - 1), "gptq", ValueError, "groups 0 to 2"),
    (changed(Case("plain"), codes=lambda x: x + 1), "plain", ValueError, "from 0 to 15"),
    (changed(Case("plain"), codes=lambda x: x.half()), "plain", TypeError, "one of: uint8"),
    (changed(Case("plain", "i8", zeros=True)), "plain", ValueError, "zero_b needs b_dtype i4"),
    (changed(Case("plain", "e2m1", 64)), "plain", ValueError, "need group32"),
    (changed(BLOCKS, weight=lambda x: x[:, :320]), "block_fp8", ValueError, "multiple of 128"),
    (
        changed(BLOCKS, weight_scale_inv=lambda x: x.T),
        "block_fp8",
        ValueError,
        r"must be \(2, 3\)",
    ),
    (
        changed(Case("compressed_tensors"), weight_shape=lambda x: x * torch.tensor([1, 2])),
        "compressed_tensors",
        ValueError,
        "4 or 8 bits",
    ),
]


@pytest.mark.parametrize("arrays, format, error, rule", MISTAKES, ids=[x[3] for x in MISTAKES])
def test_pack_names_the_rule(arrays, format, error, rule):
    with pytest.raises(error, match=rule):
        tilesmith.pack(arrays, format)


@pytest.mark.parametrize("case", [PERMUTED, AWQ], ids=str)
def test_matmul_refuses_what_the_weight_was_not_packed_for(case):
    packed, x = tilesmith.pack(Weight(case).arrays(), case.format), small(2, 384)
    future = packed._replace(descriptor=packed.descriptor._replace(version=2))
    for a, b, more, error, rule in [
        (x.bfloat16(), packed, {}, TypeError, "packed for f16"),
        (x[:, :128], packed, {}, ValueError, "384 inputs"),
        (x, packed, {"scale_b": torch.ones(1)}, ValueError, "its own scales"),
        (x, packed._replace(zeros=None), {}, ValueError, "zero points have 0 bytes"),
        (x, packed._replace(codes=packed.codes[16:]), {}, ValueError, "descriptor needs 27648"),
        (x, future, {}, ValueError, "format version 2"),
    ]:
        with pytest.raises(error, match=rule):
            tilesmith.matmul(a, b, **more)
    with pytest.raises(ValueError, match="format version 2"):
        tilesmith.unpack(future)


def test_block_scales_in_another_order_are_refused():
    a, b = small(5, 256, dtype=FP8), small(272, 256, dtype=FP8).T
    scale_a, scale_b = torch.ones(2, 5).T, torch.ones(3, 2).T
    for scales, rule in [
        ((scale_a.contiguous(), scale_b), r"scale_a .* \(5, 2\) with strides \(1, 5\)"),
        ((scale_a, scale_b.contiguous()), r"scale_b .* \(2, 3\) with strides \(1, 2\)"),
        ((scale_a, scale_b.T), r"scale_b has shape \(3, 2\)"),
        ((None, scale_b), "scale_a is missing"),
        ((scale_a, torch.ones(1)), r"scale_b has shape \(1,\)"),
    ]:
        with pytest.raises(ValueError, match=rule):
            tilesmith.matmul(a, b, scale_a=scales[0], scale_b=scales[1])


def test_quantise_activations_names_the_rule():
    for a, error, rule in [
        (small(2, 192), ValueError, "multiple of 128"),
        (small(2, 128).float(), TypeError, "float16 or bfloat16"),
        (small(2, 132)[:, :128], ValueError, "16 bytes"),
        (small(128, 2).T, ValueError, "contiguous"),
        (small(2, 4, 128)[:, :3], ValueError, "evenly spaced"),
    ]:
        with pytest.raises(error, match=rule):
            tilesmith.quantise_activations(a)


@pytest.mark.parametrize("format", ["gptq", "gptq_v2"])
def test_a_symmetric_checkpoint_needs_no_zero_points_and_may_change_type(format):
    weight = Weight(Case(format, zeros=True, g_idx="sorted"))
    weight.values += ((weight.zeros - 8) * 2.0**weight.exponents).repeat_interleave(128, 1)
    weight.zeros.fill_(8)
    layer = QuantisedLinear.from_checkpoint(weight.arrays(), format, dtype=torch.bfloat16)
    assert layer.problem(1) == Problem(1, 144, 384, "bf16", "nt", b_dtype="i4", scale_b="group128")
    assert_rounds_to(dequantise(layer.packed), weight.values)


def test_a_state_of_another_version_or_kind_is_not_loaded():
    layer = QuantisedLinear.from_checkpoint(Weight(PERMUTED).arrays(), "gptq")
    before = copy.deepcopy(layer.state_dict())
    other = QuantisedLinear.from_checkpoint(Weight(PERMUTED, seed=1).arrays(), "gptq").state_dict()
    future = other | {"descriptor": torch.tensor([2, 7, 7])}
    for state, rule in [
        (future, "format version 2"),
        (other | {"permutation": other["permutation"].flip(0)}, "permutation is damaged"),
        ({x: y for x, y in other.items() if x != "descriptor"}, "descriptor: it is missing"),
        (QuantisedLinear.from_checkpoint(Weight(AWQ).arrays(), "awq").state_dict(), "be alike"),
    ]:
        with pytest.raises(RuntimeError, match=rule):
            layer.load_state_dict(state, strict=False)
        assert_same_bytes(layer.state_dict(), before)
    with pytest.raises(ValueError, match="format version 2"):
        QuantisedLinear.from_state_dict(future)


def test_a_layer_takes_views_and_follows_autocast():
    layer = QuantisedLinear.from_checkpoint(Weight(AWQ).arrays(), "awq")
    x = small(384, 5).T
    with pytest.raises(TypeError, match="layer takes torch.float16"):
        layer(x.float())
    with torch.autocast("cpu"):
        assert_rounds_to(layer(x.float()), x.double() @ Weight(AWQ).values.double().T)


def test_matmul_with_a_packed_weight_is_an_operator_without_a_gradient():
    weight = Weight(PERMUTED)
    packed, x, out = tilesmith.pack(weight.arrays(), "gptq"), small(2, 384), torch.empty(2, 144)
    torch.compile(tilesmith.matmul, fullgraph=True, backend="aot_eager")(x, packed, out=out)
    assert_rounds_to(out, x.double() @ weight.values.double().T)
    with torch.utils.flop_counter.FlopCounterMode(display=False) as counter:
        y = tilesmith.matmul(x.requires_grad_(), packed)
    assert counter.get_total_flops() == 2 * 2 * 144 * 384
    with pytest.raises(NotImplementedError, match="no gradient"):
        y.sum().backward()


def test_quantise_linears_replaces_all_or_none():
    shared = nn.Linear(128, 128)
    model = nn.Sequential(shared, nn.Sequential(shared), nn.Linear(128, 10)).half()
    with pytest.raises(ValueError, match="2: n is 10.* skip"):
        quantise_linears(model)
    assert model[0] is shared
    assert quantise_linears(model, "int8", skip=["2"]) == ["0", "1.0"]
    assert isinstance(model[0], QuantisedLinear) and model[0] is model[1][0]


def test_the_command_reads_a_layers_problems():
    layers = [QuantisedLinear.from_checkpoint(Weight(x).arrays(), x.format) for x in (AWQ, BLOCKS)]
    problems = [layer.problem(16) for layer in layers] + [layers[0].packed.problem(16, batch=2)]
    coverage = tilesmith.query(problems, arch="sm_90")
    assert sum(total.problems for total in coverage.totals.values()) == 3
    assert tilesmith.query(problems[0], arch="sm_90").match != "exact"
