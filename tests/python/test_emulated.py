"""`f32="emulated"` reaches the library from `matmul`, with a stand-in for the GPU."""

import pytest

import tilesmith

torch = pytest.importorskip("torch")
pytest.importorskip("tilesmith.torch")


@pytest.mark.parametrize(("f32", "dtype"), [("native", "f32"), ("emulated", "f32_emulated")])
@pytest.mark.parametrize("compiled", [False, True])
def test_products_and_their_gradients_are_emulated_on_request(gpu, f32, dtype, compiled):
    def products(a, b, out):
        tilesmith.matmul(a.detach(), b, out=out, f32=f32)
        return tilesmith.matmul(a, b, f32=f32)

    run = torch.compile(products, backend="aot_eager", fullgraph=True) if compiled else products
    a, b, out = torch.randn(3, 4, requires_grad=True), torch.randn(4, 5), torch.empty(3, 5)
    result = run(a, b, out)
    torch.testing.assert_close((result, out), (a @ b, a @ b))
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), a) for y in (result, a @ b)))
    assert [(p.dtype, p.out_dtype or "f32") for p in gpu.launched] == [(dtype, "f32")] * 3


def test_other_types_keep_their_arithmetic(gpu):
    tilesmith.matmul(torch.ones(3, 4).half(), torch.ones(4, 5).half(), f32="emulated")
    assert [problem.dtype for problem in gpu.launched] == ["f16"]


def test_mistakes_are_named():
    a = torch.ones(2, 2)
    with pytest.raises(ValueError, match='must be "native" or "emulated"'):
        tilesmith.matmul(a, a, f32="fast")
    with pytest.raises(ValueError, match="ask for one"):
        tilesmith.matmul(a, a, f32="emulated", tf32=True)
