"""PyTorch's side, with a stand-in for the GPU."""

import copy
import io

import pytest

import stand_in
import tilesmith
from tilesmith import Problem, _cache

torch = pytest.importorskip("torch")
pytest.importorskip("tilesmith.torch")
F, nn, _launch = torch.nn.functional, torch.nn, tilesmith.torch._launch
forward_ad = torch.autograd.forward_ad
assert_close = torch.testing.assert_close
FlopCounterMode = torch.utils.flop_counter.FlopCounterMode


def test_without_memory_for_workspace_the_library_is_left_to_choose(gpu, monkeypatch):
    def new_empty(tensor, size, **options):
        if size == 1 << 30:
            raise torch.OutOfMemoryError
        return torch.empty(size, dtype=options.get("dtype", tensor.dtype))

    gpu.workspace_bytes = 1 << 30
    monkeypatch.setattr(torch.Tensor, "new_empty", new_empty)
    a, b = torch.randn(3, 4), torch.randn(4, 5)
    assert_close(tilesmith.matmul(a, b), a @ b)


def leaf(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


def network():
    return nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 3, bias=False))


def switched_pair(**options):
    plain = network()
    switched = copy.deepcopy(plain)
    assert tilesmith.torch.switch_linears(switched, **options) == ["0", "2"]
    return plain, switched


@pytest.mark.parametrize("activation", [None, "relu", "gelu"])
def test_matmul_can_be_checkpointed(gpu, activation):
    def product(a, b):
        return tilesmith.matmul(a, b, activation=activation).sum()

    inputs = leaf(2, 4), leaf(4, 3)
    again = torch.utils.checkpoint.checkpoint(product, *inputs, use_reentrant=False)
    assert_close(torch.autograd.grad(again, inputs), torch.autograd.grad(product(*inputs), inputs))


def test_a_forward_derivative_is_never_dropped(gpu):
    x, tangent, weight = torch.randn(2, 4), torch.randn(2, 4), torch.randn(3, 4)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, tangent)
        y = tilesmith.torch.linear(dual, weight)
        assert_close(forward_ad.unpack_dual(y).tangent, tangent @ weight.T)
        with pytest.raises(NotImplementedError, match="forward-mode"):
            tilesmith.matmul(dual, weight.T)
        assert_close(tilesmith.matmul(x, weight.T), x @ weight.T)


def test_nested_transforms_never_drop_a_forward_derivative(gpu):
    a, b, jvp = torch.randn(2, 4), torch.randn(4, 3), torch.func.jvp
    one = (torch.ones(2, 3),)

    def inner(x):
        return jvp(lambda y: tilesmith.matmul(x, b) * y, one, one)[1]

    assert_close(inner(a), a @ b)
    for function in (inner, torch.vmap(lambda x: tilesmith.matmul(x, b))):
        with pytest.raises(NotImplementedError, match="forward-mode"):
            jvp(function, (a,), (a,))


def test_a_layers_backward_pass_keeps_a_forward_derivative(gpu):
    x, weight, tangent = leaf(2, 4), leaf(3, 4), leaf(2, 3).detach()
    y = tilesmith.torch.linear(x, weight)
    with forward_ad.dual_level():
        grads = torch.autograd.grad(y, (x, weight), forward_ad.make_dual(y.detach(), tangent))
        tangents = [forward_ad.unpack_dual(grad).tangent for grad in grads]
    assert_close(tangents, [tangent @ weight, tangent.T @ x])


@pytest.mark.parametrize("ours", [tilesmith.torch.linear, lambda x, w: tilesmith.matmul(x, w.T)])
def test_gradients_without_plain_memory(gpu, ours):
    inputs, jacobian = (leaf(5, 2, 4), leaf(3, 4)), torch.autograd.functional.jacobian
    assert_close(jacobian(ours, inputs, vectorize=True), jacobian(F.linear, inputs))
    grads = torch.autograd.grad(ours(*inputs).sgn().sum(), inputs)
    assert_close(grads, [torch.zeros_like(x) for x in inputs])


def test_gradients_of_a_batch_of_single_rows(gpu):
    b = leaf(4, 3)
    for a in (leaf(1, 1, 4).expand(5, 1, 4), leaf(5, 1, 8)[..., ::2]):
        assert_close(*(torch.autograd.grad(y.sum(), b) for y in (tilesmith.matmul(a, b), a @ b)))


def test_gradient_of_a_bias_with_more_dimensions_than_the_input(gpu):
    x, weight, bias = leaf(4), leaf(3, 4), leaf(1, 3)
    results = tilesmith.torch.linear(x, weight, bias), F.linear(x, weight, bias)
    assert_close(*(torch.autograd.grad(y.sum(), bias) for y in results))


def test_a_lazily_negated_view_is_not_read_as_it_is_stored(gpu):
    x, weight = torch.randn(2, 1, dtype=torch.complex64).conj().imag, torch.randn(3, 1)
    assert_close(tilesmith.torch.linear(x, weight), F.linear(x, weight))
    with pytest.raises(ValueError, match="resolve_neg"):
        tilesmith.matmul(x, weight.T)


def test_matmul_writes_into_a_view(gpu):
    a, b, bias, whole = torch.randn(2, 4), torch.randn(3, 4).T, torch.randn(3), torch.zeros(2, 8)
    scale_a, scale_b, out = torch.rand(2, 1), torch.tensor(0.5), whole[:, :3]
    more = dict(bias=bias, scale_a=scale_a, scale_b=scale_b, activation="silu")
    assert tilesmith.matmul(a, b, out=out, **more) is out
    assert_close(out, F.silu(scale_a * scale_b * (a @ b) + bias))
    assert not whole[:, 3:].any() and whole._version == 1


@pytest.mark.parametrize(
    "dtype, name, out_dtype",
    [
        (torch.bfloat16, "bf16", torch.bfloat16),
        (torch.float8_e4m3fn, "e4m3", torch.bfloat16),
        (torch.float8_e5m2, "e5m2", torch.bfloat16),
        (torch.int8, "i8", torch.int32),
    ],
)
def test_types(gpu, monkeypatch, dtype, name, out_dtype):
    monkeypatch.setattr(stand_in, "compute", lambda call, out: None)
    a = torch.zeros(4, 4, dtype=dtype)
    assert tilesmith.matmul(a, a.T).dtype == out_dtype
    assert gpu.launched == [Problem(4, 4, 4, name, "nt")] == [Problem(4, 4, 4, dtype, "nt")]
    with torch._subclasses.FakeTensorMode() as mode:
        a = mode.from_tensor(a)
        assert tilesmith.matmul(a, a).dtype == out_dtype
        assert tilesmith.matmul(a, a, out_dtype=torch.float32).dtype == torch.float32


def test_refusals():
    a = torch.zeros(2, 2)
    with pytest.raises(ValueError, match="not on a CUDA device"):
        tilesmith.matmul(a, a)
    with pytest.raises(TypeError, match="b must be a PyTorch tensor"):
        tilesmith.matmul(a, a.numpy())
    with pytest.raises(ValueError, match="out= has no gradient"):
        tilesmith.matmul(leaf(2, 2), leaf(2, 2), out=a)
    with pytest.raises(ValueError, match="'exact', 'nearest' or 'default'"):
        tilesmith.torch.switch_linears(network(), match="near")


@pytest.mark.parametrize(
    "shape_a, shape_b",
    [
        ((2, 4), (4, 3)),
        ((4,), (4, 3)),
        ((2, 4), (4,)),
        ((4,), (4,)),
        ((2, 2, 4), (4, 3)),
        ((2, 4), (2, 4, 3)),
        ((1, 2, 4), (2, 4, 3)),
        ((4,), (2, 4, 3)),
        ((2, 2, 4), (4,)),
    ],
)
def test_gradients_of_every_shape(gpu, shape_a, shape_b):
    a, b = leaf(*shape_a), leaf(*shape_b)
    c, bias = leaf(*(a @ b).shape), leaf(b.shape[-1] if b.ndim > 1 else 1)

    def multiply(a, b, c, bias):
        return tilesmith.matmul(a, b, c=c, bias=bias, alpha=0.5, beta=3)

    assert torch.autograd.gradcheck(multiply, (a, b, c, bias))
    assert_close(*(torch.autograd.grad(y.sum(), a) for y in (multiply(a, b, c, bias), a @ b / 2)))


@pytest.mark.parametrize("activation", ["relu", "gelu", "gelu_tanh", "silu"])
def test_gradients_of_activations(gpu, activation):
    def multiply(a, b, c, bias):
        return tilesmith.matmul(a, b.T, c=c, bias=bias, alpha=2, activation=activation)

    inputs = (leaf(2, 2, 2), leaf(3, 2), leaf(2, 3), leaf(3))
    assert torch.autograd.gradcheck(multiply, inputs)
    assert torch.autograd.gradgradcheck(multiply, inputs, fast_mode=True)


def test_a_missing_gradient_is_an_error(gpu):
    result = tilesmith.matmul(leaf(2, 2).float(), torch.ones(2, 2), scale_a=torch.ones(1))
    with pytest.raises(NotImplementedError, match="no gradient"):
        result.sum().backward()


def test_the_operators_pass_pytorchs_checks(gpu):
    ops, a, b, bias = torch.ops.tilesmith, leaf(5, 2, 4), leaf(4, 3), leaf(3)
    rest = (None, None, 2.0, 1.0, "gelu", "", "", False)
    torch.library.opcheck(ops.matmul.default, (a, b, None, bias, *rest))
    torch.library.opcheck(ops.linear.default, (a, leaf(3, 4), bias, "exact"))
    out = torch.zeros(5, 2, 3, dtype=torch.float64)
    torch.library.opcheck(ops.matmul_into.default, (a.detach(), b.detach(), None, None, *rest, out))
    assert gpu.launched


def test_matmul_compiles_whole(gpu):
    def multiply(a, b, out):
        tilesmith.matmul(a.detach(), b.detach(), out=out, out_dtype=torch.float64)
        return tilesmith.matmul(a, b, activation="relu")

    a, b, out = leaf(2, 4), leaf(4, 3), torch.zeros(2, 3, dtype=torch.float64)
    result = torch.compile(multiply, backend="aot_eager", fullgraph=True)(a, b, out)
    assert_close((result, out), ((a @ b).relu(), a @ b))
    assert_close(*(torch.autograd.grad(y.sum(), (a, b)) for y in (result, (a @ b).relu())))
    assert len(gpu.launched) == 4


@pytest.mark.parametrize("compiled", [False, True])
def test_a_switched_model_trains_alike(gpu, compiled):
    plain, switched = switched_pair()
    if compiled:
        switched.compile(backend="aot_eager", fullgraph=True, dynamic=True)
    for shape in [(5, 2, 4), (7, 3, 4), (4,)]:
        x = torch.randn(shape)
        results = [model(x) for model in (plain, switched)]
        for result in results:
            result.sum().backward()
        assert_close(*results)
        assert_close(*([p.grad for p in model.parameters()] for model in (plain, switched)))
    assert len(gpu.launched) == 3 * 5


def test_a_switched_layer_compiles_whole_while_recording(gpu):
    plain = nn.Linear(16, 8)
    switched = copy.deepcopy(plain)
    tilesmith.torch.switch_linears(switched, match="default")
    x = torch.randn(4, 16)
    with tilesmith.record() as problems:
        result = torch.compile(switched, backend="aot_eager", fullgraph=True)(x)
    assert_close(result, plain(x))
    assert list(problems) == [tilesmith.Problem(4, 8, 16, "f32", "nt", bias=True)]


def test_an_early_start_lasts_until_the_outermost_request_ends(gpu):
    def starts_early():
        tilesmith.matmul(torch.ones(2, 4), torch.ones(4, 3))
        return gpu.early_start

    with tilesmith.early_start():
        with pytest.raises(KeyError), tilesmith.early_start():
            raise KeyError
        assert starts_early()
    assert not starts_early()


@pytest.mark.parametrize(
    "match, found, vendor_us, ours",
    [
        ("exact", "exact", 2, True),
        ("exact", "exact", 0, True),
        ("exact", "exact", 0.97, True),
        ("exact", "exact", 0.94, False),
        ("default", "exact", 0.5, False),
        ("exact", "nearest", 0, False),
        ("nearest", "nearest", 0, True),
        ("nearest", "default", 0, False),
        ("default", "default", 0, True),
    ],
)
def test_pytorch_keeps_what_it_does_faster(gpu, match, found, vendor_us, ours):
    gpu.match, gpu.vendor_us = found, vendor_us
    plain, switched = switched_pair(match=match)
    x = torch.randn(5, 2, 4)
    with torch.no_grad(), tilesmith.record() as problems:
        assert_close(switched(x), plain(x))
        switched(x)
    switched(x[0])
    assert problems == {
        Problem(10, 6, 4, "f32", "nt", bias=True): 2,
        Problem(10, 3, 6, "f32", "nt"): 2,
    }
    assert bool(gpu.launched) == ours


@pytest.mark.parametrize("found", ["exact", "default"])
def test_a_layers_result_may_be_changed_in_place(gpu, found):
    gpu.match = found
    x, weight, bias = leaf(5, 2, 4), leaf(3, 4), leaf(3)
    results = (
        tilesmith.torch.linear(x, weight, bias),
        torch.ops.tilesmith.linear(x, weight, bias, "exact"),
        F.linear(x, weight, bias),
    )
    *ours, expected = (torch.autograd.grad(y.relu_().sum(), (x, weight, bias)) for y in results)
    assert_close(ours, [expected] * 2)


def test_pytorch_keeps_what_cannot_be_read_in_place(gpu):
    layer = tilesmith.torch.Linear(4, 3)
    x = torch.randn(5, 8)[:, ::2]
    expected = F.linear(x, layer.weight, layer.bias)
    assert_close(layer(x), expected)
    assert_close(torch.vmap(layer)(x.contiguous()), expected)
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        layer(torch.randn(5, 7))
    assert not gpu.launched


def test_switching_keeps_the_model(gpu):
    class Doubled(nn.Linear):
        pass

    model = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4), Doubled(4, 4))
    model[1].weight = model[0].weight
    hooked, before = [], copy.deepcopy(model.state_dict())
    with model[0].register_forward_hook(lambda *_: hooked.append(1)):
        assert tilesmith.torch.switch_linears(model) == ["0", "1"]
        model(torch.randn(2, 4))
    assert hooked and model[1].weight is model[0].weight and type(model[2]) is Doubled
    assert_close(model.state_dict(), before)
    torch.save(model[0], file := io.BytesIO())
    assert type(torch.load(io.BytesIO(file.getvalue()), weights_only=False)) is type(model[0])


@pytest.mark.parametrize("compiled", [False, True])
def test_layers_follow_autocast_and_tf32(gpu, compiled):
    layer, x = tilesmith.torch.Linear(4, 3), torch.randn(2, 4)
    if compiled:
        layer.compile(backend="aot_eager", fullgraph=True)
    try:
        torch.set_float32_matmul_precision("high")
        layer(x)
        torch.set_autocast_enabled("cuda", True)
        result = layer(x)
    finally:
        torch.set_float32_matmul_precision("highest")
        torch.set_autocast_enabled("cuda", False)
    result.sum().backward()
    assert (result.dtype, layer.weight.grad.dtype) == (torch.float16, torch.float32)
    assert [problem.dtype for problem in gpu.launched] == ["tf32", "f16", "f16"]


@pytest.mark.parametrize("training", [False, True])
def test_what_pytorch_keeps_is_never_planned_and_is_looked_up_once(gpu, monkeypatch, training):
    looked_up = []
    monkeypatch.setattr(_cache, "plan", None)
    monkeypatch.setattr(_cache, "look_up", lambda call: looked_up.append(1) or ("nearest", 0, 0))
    layer, x = tilesmith.torch.Linear(4, 3), torch.randn(2, 4)
    with torch.set_grad_enabled(training):
        layer(x)
        looked_up.clear()
        result = layer(x)
        assert_close(result, F.linear(x, layer.weight, layer.bias))
        assert not looked_up and "Tilesmith" not in str(result.grad_fn)
        layer(torch.randn(3, 4))
        assert looked_up
        with tilesmith.record() as problems:
            layer(x)
    assert problems == {Problem(2, 3, 4, "f32", "nt", bias=True): 1}


def test_a_layer_follows_later_tuning_and_its_match(gpu, empty_cache):
    layer, x = tilesmith.torch.Linear(4, 3), torch.randn(2, 4)
    gpu.match = "nearest"
    layer(x)
    tilesmith.torch.linear(x, layer.weight, layer.bias, match="nearest")
    assert len(gpu.launched) == 1
    gpu.match = "exact"
    tilesmith.open_cache(empty_cache)
    layer(x)
    assert len(gpu.launched) == 2


@pytest.mark.parametrize("layout", ["nn", "tn"])
def test_a_backward_product_is_served_though_the_forward_one_is_not(gpu, monkeypatch, layout):
    def look_up(call):
        return "exact" if call.fields()["layout"] == layout else "default", 0, 0

    monkeypatch.setattr(_cache, "look_up", look_up)
    x, weight = leaf(5, 2, 4), leaf(3, 4)
    for _ in range(3):
        tilesmith.torch.linear(x, weight).sum().backward()
    assert [problem.layout for problem in gpu.launched] == [layout] * 3


def test_restoring_undoes_the_switch(gpu):
    plain, switched = switched_pair(match="nearest")
    assert tilesmith.torch.restore_linears(switched) == ["0", "2"]
    assert repr(switched) == repr(plain) and vars(switched[0]).keys() == vars(plain[0]).keys()
    x = torch.randn(2, 4)
    assert_close(switched(x), plain(x))
    assert not gpu.launched


def test_fx_keeps_the_switched_layers(gpu):
    plain, switched = switched_pair()
    traced, x = torch.fx.symbolic_trace(switched), torch.randn(2, 4)
    assert_close(traced(x), plain(x))
    assert len(gpu.launched) == 2


def test_flops_are_counted_as_for_pytorchs_own(gpu):
    def flops(run):
        with FlopCounterMode(display=False) as counter:
            run()
        return counter.get_total_flops()

    x, (plain, switched) = torch.randn(5, 2, 4), switched_pair()
    assert flops(lambda: switched(x).sum().backward()) == flops(lambda: plain(x).sum().backward())
    b, out = torch.randn(5, 4, 3), torch.empty(5, 2, 3)
    assert flops(lambda: tilesmith.matmul(x, b)) == 240
    assert flops(lambda: tilesmith.matmul(x, b, out=out)) == 240
    assert len(gpu.launched) == 7


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dynamo", [False, True])
def test_onnx_gets_ordinary_layers(gpu, tmp_path, dynamo):
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxscript")
    operators = []
    for model in switched_pair():
        torch.onnx.export(model.eval(), (torch.randn(2, 4),), tmp_path / "m.onnx", dynamo=dynamo)
        operators.append([node.op_type for node in onnx.load(tmp_path / "m.onnx").graph.node])
    assert operators[0] == operators[1]
