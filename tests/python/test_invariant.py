"""`invariant` reaches the library from each of PyTorch's ways in, with a stand-in for the GPU."""

import pytest

import stand_in
import tilesmith

torch = pytest.importorskip("torch")
pytest.importorskip("tilesmith.torch")
nn, assert_close = torch.nn, torch.testing.assert_close


def half(*shape):
    return torch.randint(-2, 3, shape).half()


@pytest.mark.parametrize("invariant", [False, True])
@pytest.mark.parametrize("compiled", [False, True])
def test_matmul(gpu, invariant, compiled):
    def products(a, b, out):
        tilesmith.matmul(a.detach(), b, out=out, invariant=invariant)
        return tilesmith.matmul(a, b, invariant=invariant)

    run = torch.compile(products, backend="aot_eager", fullgraph=True) if compiled else products
    a, b, out = half(3, 4).requires_grad_(), half(4, 5), half(3, 5)
    result = run(a, b, out)
    assert [problem.invariant for problem in gpu.launched] == [invariant] * 2
    assert_close((result, out), (a @ b, a @ b))
    assert_close(*(torch.autograd.grad(y.sum(), a) for y in (result, a @ b)))


@pytest.mark.parametrize("mode", ["plain", "with a gradient", "compiled"])
def test_gates_and_experts(gpu, monkeypatch, mode):
    def products(a, b, offs):
        gated = tilesmith.matmul(a, b[0], gate="silu", invariant=True)
        return gated, tilesmith.grouped_matmul(a, b, offs=offs, gate="silu", invariant=True)

    monkeypatch.setattr(stand_in, "compute", lambda call, out: None)
    run = torch.compile(products, backend="aot_eager") if mode == "compiled" else products
    a = half(3, 8).requires_grad_(mode == "with a gradient")
    run(a, half(2, 8, 16), torch.tensor([1, 3], dtype=torch.int32))
    assert [problem.invariant for problem in gpu.launched] == [True] * 2


def test_flops_are_counted(gpu):
    with torch.utils.flop_counter.FlopCounterMode(display=False) as counter:
        tilesmith.matmul(half(3, 4), half(4, 5), out=half(3, 5), invariant=True)
    assert counter.get_total_flops() == 2 * 3 * 4 * 5


def test_a_switched_layer_leaves_no_call_to_pytorch(gpu):
    gpu.match, gpu.vendor_us = "default", 0.1
    model = nn.Sequential(nn.Linear(4, 6).half())
    model[0].load_state_dict({"weight": half(6, 4), "bias": half(6)})
    x = half(2, 3, 8)[..., ::2]  # Not a view that can be read in place.
    expected = model(x)
    tilesmith.torch.switch_linears(model, invariant=True)
    for run in (model, torch.fx.symbolic_trace(model)):
        assert_close(run(x), expected)
    assert [(problem.m, problem.invariant) for problem in gpu.launched] == [(6, True)] * 2
    tilesmith.torch.restore_linears(model)
    assert "invariant" not in vars(model[0])
