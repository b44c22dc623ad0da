"""Experts and gates, with a stand-in for the GPU."""

import copy
import json
import pickle
from pathlib import Path

import pytest

import stand_in
import tilesmith
from tilesmith import Problem, grouped_matmul

torch = pytest.importorskip("torch")

import routed_stand_in  # noqa: E402
from checkpoints import CASES, Case, Weight  # noqa: E402
from experts_anywhere import Anywhere, K, Mlp, by_experts, tiny_model  # noqa: E402
from tilesmith.torch import (  # noqa: E402
    combine_rows,
    dequantise,
    fuse_mlps,
    restore_mlps,
    sort_tokens,
    switch_experts,
)

F, nn, assert_close = torch.nn.functional, torch.nn, torch.testing.assert_close
OFFS = torch.tensor([2, 2, 5], dtype=torch.int32)
INDICES = torch.tensor([3, 0, -1, 3, 4, 1], dtype=torch.int32)  # Into four rows.


@pytest.fixture(autouse=True)
def multiplies(gpu, monkeypatch):
    monkeypatch.setattr(stand_in, "compute", routed_stand_in.compute)


class TestOnCpu(Anywhere):
    device = "cpu"


def leaf(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, requires_grad=True)


@pytest.mark.parametrize(
    "shape_a, shape_b", [((8, 4), (2, 4, 12)), ((4, 8), (8, 12)), ((2, 4, 12), (12, 8))]
)
def test_takes_pytorchs_arguments(shape_a, shape_b):
    a, b, offs = torch.randn(shape_a), torch.randn(shape_b), torch.tensor([4, 8]).int()
    assert_close(grouped_matmul(a, b, offs=offs), F.grouped_mm(a, b, offs=offs))


def test_two_batches_are_a_batch(gpu):
    a, b = torch.randn(2, 3, 4), torch.randn(2, 4, 6)
    assert_close(grouped_matmul(a, b), a @ b)
    assert gpu.launched == [Problem(3, 6, 4, batch=2)]


def test_reads_views_in_place(gpu):
    a, b, out = torch.randn(4, 8)[:, :6].T, torch.randn(3, 5, 8)[:, :4, :2], torch.zeros(6, 4)
    scale_b, function = torch.rand(3), "__device__ float epilogue(float x) { return x + 1; }"
    more = dict(scale_b=scale_b, activation="relu", function=function)
    grouped_matmul(a, b, offs=OFFS, out=out[:, :2], **more)
    assert_close(
        out[:5, :2].double(), by_experts(a, b * scale_b.view(3, 1, 1), [2, 2, 5]).relu() + 1
    )
    places = dict(lda=8, ldb=8, stride_b=40, ldd=4)
    assert gpu.launched == [Problem(6, 2, 4, "f32", "tn", experts=3, **places, **more | TENSOR)]


TENSOR = {"scale_b": "tensor"}
A, B = torch.zeros(6, 4), torch.zeros(3, 4, 2)


@pytest.mark.parametrize(
    "a, b, more, error, message",
    [
        (A, B, {"offs": None}, ValueError, "offs is missing"),
        (A, B, {"offs": OFFS.long()}, TypeError, "offs must be int32"),
        (A, B, {"offs": OFFS[:0]}, ValueError, "one for each expert"),
        (A, B, {"offs": OFFS[:2]}, ValueError, r"with 2 offsets it must be \(2, k, n\)"),
        (A, B, {"offs": [2, 2, 5]}, TypeError, "offs must be a PyTorch tensor"),
        (A, [], {}, TypeError, "b must be an array"),
        (A[0], B, {}, ValueError, "each must have 2 or 3"),
        (A[:, :3], B, {}, ValueError, "has 3 columns, but b"),
        (A, B[:1].expand(3, 4, 2), {}, ValueError, "the experts share one matrix of b"),
        (A, B, {"bias": torch.zeros(2)}, ValueError, "first dimension must be the 3 experts"),
        (A, B, {"bias": torch.zeros(3, 4)}, ValueError, "each of 2 columns"),
        (A, B, {"bias": torch.zeros(2).expand(3, 2)}, ValueError, "follow the one before"),
        (A, B, {"scale_b": torch.ones(1)}, ValueError, "first dimension must be the 3 experts"),
        (A, B, {"scale_d": torch.ones(5)}, ValueError, "each of 6 rows"),
        (A, B, {"scale_d": torch.ones(6).half()}, TypeError, "scales are f32"),
        (A, B, {"a_indices": INDICES[::2]}, ValueError, "contiguous vector"),
        (A[:0], B, {"a_indices": INDICES}, ValueError, "no rows for a_indices"),
        (A.T.contiguous().T, B, {"a_indices": INDICES}, ValueError, "rows must be contiguous"),
        (A, B[..., :1], {"gate": "silu"}, ValueError, "a gate needs an even number"),
        (A, B, {"gate": "relu"}, ValueError, "one of: none silu gelu gelu_tanh function"),
        (A, B, {"gate": "silu", "out": torch.zeros(6, 2)}, ValueError, r"result has \(6, 1\)"),
        (A.T, A, {"scale_d": torch.ones(4)}, ValueError, "offs divides k; that takes no"),
        (B.mT, A.T, {"gate": "silu"}, ValueError, "offs divides the columns; that takes no"),
        (B.mT, B, {}, ValueError, "batches, which take no offs"),
        (B.mT, B[:1], {"offs": None}, ValueError, "a has 3 matrices, but b has 1"),
    ],
)
def test_refuses(gpu, a, b, more, error, message):
    with pytest.raises(error, match=message):
        grouped_matmul(a, b, **{"offs": OFFS} | more)
    assert not gpu.launched


@pytest.mark.parametrize("case", [x for x in CASES if x.group in (32, 64, 128, "row")], ids=str)
def test_stacked_experts_are_packed_as_one_weight(case):
    weights = [Weight(case, 128, 256, seed) for seed in range(2)]
    arrays = TestOnCpu().stacked(weights)
    if case.g_idx == "shuffled":
        with pytest.raises(ValueError, match="must share one order of k"):
            tilesmith.pack(arrays, case.format, dtype=case.dtype)
        arrays = TestOnCpu().stacked(weights := weights[:1] * 2)
    packed = tilesmith.pack(arrays, case.format, dtype=case.dtype)
    assert torch.equal(dequantise(packed), torch.cat([weight.values for weight in weights]))


@pytest.mark.parametrize(
    "case, n, message",
    [
        (Case("plain"), 64, "each of the 3 experts must get a multiple of 16"),
        (Case("plain", "e4m3", group="tensor"), 48, "cannot share one scale"),
        (Case("block_fp8", "e4m3"), 48, "must get a multiple of 128"),
        (Case("block_fp8", "e4m3", group="per_row"), 384, "scales of 128 x 128 blocks"),
    ],
)
def test_a_weight_that_experts_cannot_share_is_refused(case, n, message):
    packed = tilesmith.pack(Weight(case, n, 256).arrays(), case.format, dtype=case.dtype)
    dtype = torch.float8_e4m3fn if case.format == "block_fp8" else case.dtype
    with pytest.raises(ValueError, match=message):
        grouped_matmul(torch.zeros(6, 256, dtype=dtype), packed, offs=OFFS)


def test_routing_refuses():
    choices, weights = torch.zeros(3, 2).long(), torch.ones(3, 2)
    tokens = sort_tokens(choices, weights, 2)
    for call, error, message in [
        (lambda: sort_tokens(choices.int(), weights, 2), TypeError, "choices must be int64"),
        (lambda: sort_tokens(choices, weights[:2], 2), ValueError, "weights has shape"),
        (lambda: sort_tokens(choices[0], weights[0], 2), ValueError, "contiguous matrix"),
        (lambda: sort_tokens(choices, weights.double(), 2), ValueError, "f16, bf16 or f32"),
        (lambda: sort_tokens(choices, weights, 0), ValueError, "from 1 to 65536"),
        (lambda: combine_rows(torch.zeros(5, 4), tokens), ValueError, "made 6 choices"),
        (lambda: combine_rows(torch.zeros(6, 6), tokens), ValueError, "a multiple of 4"),
    ]:
        with pytest.raises(error, match=message):
            call()


@pytest.mark.parametrize("transposed", [False, True])
def test_gradients_of_rows_and_their_own(transposed):
    def multiply(a, b, bias):
        return grouped_matmul(a, b.mT if transposed else b, offs=OFFS, bias=bias, a_indices=INDICES)

    inputs = leaf(4, 2), leaf(3, 2, 2), leaf(3, 2)
    assert torch.autograd.gradcheck(lambda *x: multiply(*x)[:5], inputs)
    assert torch.autograd.gradgradcheck(lambda *x: multiply(*x)[:5], inputs, fast_mode=True)


@pytest.mark.parametrize("shapes, used", [([(2, 6), (6, 3)], 3), ([(3, 2, 4), (4, 6)], 5)])
def test_gradients_of_the_other_forms(shapes, used):
    def multiply(a, b):
        return grouped_matmul(a, b, offs=OFFS)[..., :used]

    assert torch.autograd.gradcheck(multiply, [leaf(*shape) for shape in shapes])


@pytest.mark.parametrize("compiled", [False, True])
def test_training_gives_what_the_fused_product_does(gpu, compiled):
    def ours(a, b, bias, scale_d):
        more = dict(a_indices=INDICES, scale_d=scale_d, gate="gelu_tanh", interleaved=True)
        return grouped_matmul(a, b, offs=OFFS, bias=bias, **more)

    def plain(a, b, bias, scale_d):
        x = by_experts(F.pad(a, (0, 0, 0, 1))[INDICES], b, OFFS.tolist(), bias)
        x = F.gelu(x[:, ::2], approximate="tanh") * x[:, 1::2] * scale_d[:5, None]
        return F.pad(x, (0, 0, 0, 1)).float()

    if compiled:
        ours = torch.compile(ours, backend="aot_eager", fullgraph=True, dynamic=True)
    inputs = [leaf(*shape, dtype=torch.float32) for shape in ((4, 7), (3, 7, 8), (3, 8), (6,))]
    results = ours(*inputs), plain(*inputs)
    assert_close(*results)
    assert_close(*(torch.autograd.grad(y.sum(), inputs) for y in results))
    with torch.no_grad():
        assert_close(ours(*inputs)[:5], results[1][:5])
    assert gpu.launched[-1].gate == "gelu_tanh"


def test_matmul_takes_a_gate(gpu):
    a, b, bias = leaf(2, 3, 4), leaf(4, 6), leaf(6)
    x, y = (2 * a @ b + bias).chunk(2, -1)
    results = tilesmith.matmul(a, b, bias=bias, alpha=2, gate="silu"), F.silu(x) * y
    assert_close(*(torch.autograd.grad(y.sum(), (a, b, bias)) for y in results))
    with torch.no_grad():
        assert_close(tilesmith.matmul(a, b, bias=bias, alpha=2, gate="silu"), results[1])
    assert gpu.launched[-1] == Problem(6, 6, 4, "f64", alpha=2, bias=True, gate="silu")
    with pytest.raises(ValueError, match="a gate takes no c"):
        tilesmith.matmul(a, b, c=x, gate="silu")


def test_a_missing_gradient_is_an_error():
    result = grouped_matmul(leaf(6, 4).float(), B, offs=OFFS, scale_b=torch.ones(3), gate="silu")
    with pytest.raises(NotImplementedError, match="no gradient"):
        result.sum().backward()


def test_the_operators_pass_pytorchs_checks():
    ops, opcheck, offs = torch.ops.tilesmith, torch.library.opcheck, OFFS + 1
    rest = (None, None, None, None, 1.0, "none", "none", False, "", "", False, True, False)
    arguments = (leaf(4, 2), leaf(3, 2, 4), leaf(3, 4), None, None, offs, INDICES, *rest)
    opcheck(ops.routed_matmul.default, arguments)
    opcheck(
        ops.routed_matmul.default, (leaf(2, 6), leaf(6, 4), None, None, None, offs, None, *rest)
    )
    out = torch.zeros(6, 2)
    opcheck(ops.routed_matmul_into.default, (A, B, None, None, None, offs, None, *rest, out))
    choices, weights = torch.randint(3, (3, 2)), leaf(3, 2, dtype=torch.float32)
    # The last check would add the results up in the first one's type, an integer.
    checks = ("test_schema", "test_autograd_registration", "test_faketensor")
    opcheck(ops.sort_tokens.default, (choices, weights, 2), test_utils=checks)
    tokens = sort_tokens(choices, weights, 2)
    rows = leaf(6, 4, dtype=torch.float32)
    opcheck(ops.combine_rows.default, (rows, tokens.places, tokens.a_indices))


def test_packed_experts_compile_whole_and_count_their_flops():
    packed = tilesmith.pack(Weight(Case("plain"), 96, 128).arrays(), "plain")
    a = torch.randn(5, 128).half()

    def multiply(a):
        return grouped_matmul(a, packed, offs=OFFS, gate="silu")

    with torch.utils.flop_counter.FlopCounterMode(display=False) as counter:
        expected = multiply(a)
    assert counter.get_total_flops() == 2 * 5 * 32 * 128
    assert_close(torch.compile(multiply, backend="aot_eager", fullgraph=True)(a), expected)


@pytest.mark.parametrize(
    "family, options", [("Mixtral", {}), ("GptOss", {}), ("Qwen3Moe", {"hidden_act": "relu2"})]
)
def test_a_switched_model_predicts_and_trains_alike(gpu, family, options):
    plain = tiny_model(family, **options)
    switched, ids = copy.deepcopy(plain), torch.randint(32, (2, 5))
    switch_experts(switched)
    with torch.no_grad():
        assert_close(switched(ids).logits, plain(ids).logits)
    assert len(gpu.launched) == 2
    for model in (plain, switched):
        model(ids, labels=ids).loss.backward()
    assert_close(*({name: x.grad for name, x in y.named_parameters()} for y in (switched, plain)))
    switched.set_experts_implementation("eager")
    gpu.launched.clear()
    assert torch.equal(switched(ids).logits, plain(ids).logits) and not gpu.launched


@pytest.mark.parametrize("family", ["Qwen3Moe", "GptOss"])
def test_a_switched_layer_compiles_whole(gpu, family):
    model, x = tiny_model(family), torch.randn(2, 3, K)
    with torch.no_grad():
        expected = model.model.layers[0].mlp(x)
        switch_experts(model)
        compiled = torch.compile(model.model.layers[0].mlp, backend="aot_eager", fullgraph=True)
        assert_close(compiled(x), expected, rtol=1e-4, atol=1e-4)
    assert gpu.launched[0].gate != "none"
    if family == "Qwen3Moe":
        weights = list(compiled.parameters())
        grads = (torch.autograd.grad(f(x).sum(), weights) for f in (compiled, compiled._orig_mod))
        assert_close(*grads, rtol=1e-4, atol=1e-3)


def test_experts_on_the_cpu_stay_with_transformers(gpu, monkeypatch):
    monkeypatch.setattr(tilesmith.torch._launch, "on_gpu", lambda tensor: False)
    model, ids = tiny_model("Mixtral"), torch.randint(32, (1, 4))
    expected = model(ids).logits
    switch_experts(model)
    assert_close(model(ids).logits, expected)
    assert not gpu.launched
    with pytest.raises(ValueError, match="no expert layer"):
        switch_experts(Mlp())


def test_a_fused_llama_predicts_trains_and_saves_alike(gpu, tmp_path):
    plain, ids = tiny_model("Llama", mlp_bias=True), torch.randint(32, (2, 5))
    fused = copy.deepcopy(plain)
    optimisers = [torch.optim.SGD(model.parameters(), 0.1) for model in (plain, fused)]
    assert fuse_mlps(fused) == ["model.layers.0.mlp"]
    for model, optimiser in zip((plain, fused), optimisers, strict=True):
        model(ids, labels=ids).loss.backward()
        optimiser.step()
    with torch.no_grad():
        assert_close(fused(ids).logits, plain(ids).logits)
    assert [problem.gate for problem in gpu.launched] == ["silu"]
    fused.save_pretrained(tmp_path)
    assert_close(type(plain).from_pretrained(tmp_path).state_dict(), plain.state_dict())
    assert restore_mlps(fused) == ["model.layers.0.mlp"] and str(fused) == str(plain)


def held_bytes(module):
    storages = [x.untyped_storage() for x in module.parameters()]
    return sum({x.data_ptr(): x.nbytes() for x in storages}.values())


@torch.no_grad()
def test_a_fused_mlp_stays_fused_with_one_copy_of_its_weights(gpu):
    plain, mlp, x = Mlp(nn.GELU("tanh"), bias=True), Mlp(nn.GELU("tanh"), True), torch.randn(3, K)
    fuse_mlps(mlp)
    mlp.load_state_dict(plain.state_dict())
    copies = [mlp, copy.deepcopy(mlp), pickle.loads(pickle.dumps(mlp))]
    copies.append(copy.deepcopy(mlp).double().float())
    for each in copies:
        assert_close(each(x), plain(x))
        assert held_bytes(each) == held_bytes(plain)
    assert_close(torch.compile(mlp, backend="aot_eager", fullgraph=True)(x), plain(x))
    assert [problem.gate for problem in gpu.launched] == ["gelu_tanh"] * 5


@torch.no_grad()
@pytest.mark.parametrize(
    "change",
    [
        lambda mlp: mlp.load_state_dict(Mlp().state_dict(), assign=True),
        lambda mlp: mlp.up_proj.register_forward_hook(lambda module, x, y: 2 * y),
        lambda mlp: setattr(mlp, "gate_proj", nn.Sequential(mlp.gate_proj, nn.Tanh())),
        lambda mlp: setattr(mlp.up_proj, "bias", nn.Parameter(torch.ones(K))),
    ],
)
def test_a_fused_mlp_follows_later_changes(gpu, change):
    mlp, x = Mlp(), torch.randn(3, K)
    fuse_mlps(mlp)
    change(mlp)
    assert_close(mlp(x), Mlp.forward(mlp, x))
    assert not gpu.launched


def test_other_mlps_are_left_alone():
    class Clamped(Mlp):
        def forward(self, x):
            return self.down_proj(self.act_fn(self.gate_proj(x)) * self.up_proj(x).clamp(max=1))

    class Swapped(Mlp):
        def forward(self, x):
            return self.down_proj(self.act_fn(self.up_proj(x)) * self.gate_proj(x))

    class Branching(Mlp):
        def forward(self, x):
            return super().forward(x) if x.sum() > 0 else x

    assert fuse_mlps(nn.Sequential(Clamped(), Swapped(), Branching(), Mlp(F.relu), Mlp())) == ["4"]


def test_the_benchmark_runs_every_kind_of_row(gpu, monkeypatch, tmp_path, capsys):
    """Its graphs are plain calls here, and PyTorch's fp8 product is emulated."""
    pytest.importorskip("transformers", "5.17")
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples" / "experts")
    import contests
    import time_experts
    import turns

    class Graph:
        def __init__(self, step, launches):
            self.replay = lambda: [step(i) for i in range(launches)]

    def scaled_grouped_mm(a, b, scale_a, scale_b, *, offs, out_dtype, use_fast_accum):
        left, right = a.float() * scale_a[:, None], b.float() * scale_b[:, None]
        return by_experts(left, right, offs.tolist()).to(out_dtype)

    def graph_times_us(graphs):
        for graph in set(graphs):
            graph.replay()
        return [1.0 if graph is graphs[2] else 5.0 for graph in graphs]  # The spacers'.

    monkeypatch.setattr(contests, "DEVICE", "cpu")
    monkeypatch.setattr(contests, "l2_bytes", lambda: 1000)
    monkeypatch.setattr(time_experts, "device_name", lambda: "none")
    monkeypatch.setattr(time_experts, "load_kernels", lambda problems: dict.fromkeys(problems, "x"))
    monkeypatch.setattr(time_experts, "LEAST_ROUNDS", 1)
    monkeypatch.setattr(turns, "Graph", Graph)
    monkeypatch.setattr(turns, "graph_times_us", graph_times_us)
    monkeypatch.setattr(torch, "_scaled_grouped_mm", scaled_grouped_mm)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)
    (tmp_path / "tiny.csv").write_text(
        "group,m,n,k,dtype,b_dtype,layout,experts,scale_a,scale_b,a_rows,gate,scale_d\n"
        "decode,8,32,64,bf16,,nt,8,,,,,\n"
        "fp8_decode,16,32,64,e4m3,,nt,16,row,row,,,\n"
        "mxfp4_decode,8,32,64,bf16,e2m1,nt,8,,group32,,,\n"
        "gated,8,32,64,bf16,,nt,,,,,silu,\n"
        "layer,16,32,64,bf16,,nt,16,,,2,silu,\n"
        "layer,16,64,16,bf16,,nt,16,,,,,true\n"
    )
    flags = ["--workload", str(tmp_path / "tiny.csv"), "--rounds", "1"]
    assert time_experts.main([*flags, "--json", str(tmp_path / "rows.json")]) == 0
    rows = json.loads((tmp_path / "rows.json").read_text())["results"]
    groups = ["decode", "fp8_decode", "mxfp4_decode", "layer", "layer"]
    assert [row["group"] for row in rows] == groups and "mxfp4_decode" in capsys.readouterr().out
    listed = time_experts.read_workload(tmp_path / "tiny.csv")
    assert set(gpu.launched) == {problem for _, problem in listed}

    monkeypatch.setattr(torch, "_scaled_grouped_mm", lambda *x, **y: 2 * scaled_grouped_mm(*x, **y))
    assert time_experts.main([*flags, "--group", "fp8_decode"]) == 1
    assert "differs" in capsys.readouterr().err
    assert {group for group, _ in time_experts.read_workload(time_experts.WORKLOAD)} >= set(groups)


def test_the_command_reads_recorded_problems():
    packed = tilesmith.pack(Weight(Case("plain"), 96, 128).arrays(), "plain")
    with tilesmith.record() as problems:
        grouped_matmul(leaf(4, 2), leaf(3, 2, 4), offs=OFFS, a_indices=INDICES).sum().backward()
        more = dict(a_indices=INDICES, scale_d=torch.ones(6), gate="silu", interleaved=True)
        grouped_matmul(torch.zeros(4, 128).half(), packed, offs=OFFS, **more)
        tilesmith.matmul(torch.zeros(3, 6, 4), B, gate="gelu")
    coverage = tilesmith.query(problems, arch="sm_90")
    assert len(coverage.problems) == len(problems) == 5 and coverage.totals["none"].problems == 0
    matches = [tilesmith.query(problem, arch="sm_90").match for problem in problems]
    assert sorted(matches) == sorted(each["match"] for each in coverage.problems)
