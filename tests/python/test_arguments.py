"""From arrays to problems. NumPy's arrays come through DLPack as the frameworks' do."""

import numpy as np
import pytest

import stand_in
import tilesmith
from tilesmith import Problem, _cache, _native


def call_of(a, b, out=None, c=None, bias=None, scale_a=None, scale_b=None, **more):
    rest = dict(alpha=1.0, beta=1.0, activation="none", function="", out_dtype="", tf32=False)
    return _native.Call(a, b, out, c, bias, scale_a, scale_b, **(rest | more))


def zeros(*shape, dtype="f4"):
    return np.zeros(shape, dtype)


def shared(array, *batch):
    return np.broadcast_to(array, (*batch, *array.shape))


CASES = [
    (zeros(2, 4), zeros(4, 3), {}, Problem(2, 3, 4)),
    (zeros(2, 4), zeros(3, 4).T, {}, Problem(2, 3, 4, layout="nt")),
    (zeros(4, 2).T, zeros(4, 3), {}, Problem(2, 3, 4, layout="tn")),
    (zeros(1, 9)[:, :4], zeros(3, 4).T, {}, Problem(1, 3, 4, layout="nt")),
    (zeros(2, 4), zeros(4), {}, Problem(2, 1, 4, layout="nt")),
    (zeros(2, 8)[:, 1:5], zeros(4, 3), {}, Problem(2, 3, 4, lda=8, pointer_align_a=4)),
    (zeros(5, 2, 4), zeros(3, 4).T, {}, Problem(10, 3, 4, layout="nt")),
    (zeros(5, 7, 4)[:, 6:], zeros(4, 3), {}, Problem(5, 3, 4, lda=28)),
    (zeros(5, 7, 4)[:, :2], zeros(4, 3), {}, Problem(2, 3, 4, batch=5, stride_a=28, stride_b=0)),
    (zeros(6, 5, 2, 4), zeros(6, 5, 4, 3), {}, Problem(2, 3, 4, batch=30)),
    (shared(zeros(2, 4), 5), zeros(5, 4, 3), {}, Problem(2, 3, 4, batch=5, stride_a=0)),
    (zeros(2, 4), zeros(4, 3), {"out": zeros(2, 8)[:, :3]}, Problem(2, 3, 4, ldd=8)),
    (zeros(2, 4), zeros(4, 3), {"tf32": True}, Problem(2, 3, 4, "tf32")),
    (zeros(2, 4, dtype="i1"), zeros(4, 3, dtype="i1"), {}, Problem(2, 3, 4, "i8", out_dtype="i32")),
    (zeros(5, 2, 4), zeros(4, 3), {"scale_a": zeros(5, 2, 1)}, Problem(10, 3, 4, scale_a="row")),
    (
        zeros(5, 2, 4),
        zeros(4, 3),
        {"scale_a": zeros(2), "scale_b": zeros(), "function": "f"},
        Problem(2, 3, 4, batch=5, stride_b=0, scale_a="row", scale_b="tensor", function="f"),
    ),
]


@pytest.mark.parametrize("a, b, more, problem", CASES, ids=[repr(case[3]) for case in CASES])
def test_reads_views_in_place(a, b, more, problem):
    call = call_of(a, b, **more)
    assert Problem(**call.fields()) == problem
    assert call.addresses()["a"] == a.ctypes.data
    assert tuple(call.shape) == (a @ b).shape


def random_view(rng, shape, may_transpose):
    """Padded in its last two dimensions, at an offset."""
    flip = may_transpose and len(shape) > 1 and rng.random() < 0.5
    stored = [*shape[:-2], *(shape[-2:][::-1] if flip else shape[-2:])]
    pads = [rng.choice([0, 0, 1, 3]) * (i >= len(stored) - 2) for i in range(len(stored))]
    whole = np.array(rng.integers(-4, 5, np.add(stored, pads).astype(int)), "f4")
    view = whole[(*(slice(pad, None) for pad in pads), ...)]
    return view.swapaxes(-1, -2) if flip else view


def test_random_calls_compute_what_numpy_does():
    rng = np.random.default_rng(1)
    for case in range(1500):
        m, n, k = rng.choice([0, 1, 1, 2, 3, 3, 5, 5], 3)
        batch = tuple(rng.choice([0, 1, 2, 2, 3, 3], rng.integers(3)))
        shapes_a = [(k,), (m, k), (1, m, k), (*batch, m, k), (*batch, m, k)]
        shapes_b = [(k,), (k, n), (k, n), (1, k, n), (*batch, k, n)]
        a, b = (random_view(rng, shapes[rng.integers(5)], True) for shapes in (shapes_a, shapes_b))
        expected = 2 * (a @ b)
        # Padding a vector's result would break its batch.
        has_rows = a.ndim > 1 and b.ndim > 1
        out = random_view(rng, expected.shape, False) if has_rows else zeros(*expected.shape)
        more = {}
        if has_rows and rng.random() < 0.5:
            more["c"] = [out, random_view(rng, (m, n), False)][rng.integers(2)]
            more["bias"] = random_view(rng, (n,), False)
            expected = expected - more["c"] + more["bias"]
        call = call_of(a, b, out, alpha=2, beta=-1, **more)
        stand_in.compute(call, out.ctypes.data)
        assert np.array_equal(out, expected), (case, call.fields())


A, B, SQUARE, TALL = zeros(2, 4), zeros(4, 3), zeros(4, 4), zeros(3, 3)


@pytest.mark.parametrize(
    "a, b, more, error, message",
    [
        (A, zeros(5, 3), {}, ValueError, r"a \(2, 4\) has 4 columns, but b \(5, 3\) has 5 rows"),
        (zeros(), B, {}, ValueError, "at least one dimension"),
        (zeros(2, 8)[:, ::2], B, {}, ValueError, r"a is 2 x 4 with strides \(8, 2\).*never copies"),
        (A, B[::-1], {}, ValueError, "b is 4 x 3 with strides"),
        (shared(zeros(4), 2), B, {}, ValueError, "a is 2 x 4 with strides"),
        (zeros(2, 2, 4), zeros(3, 4, 3), {}, ValueError, "do not broadcast"),
        (zeros(2, 1, 2, 4), zeros(2, 3, 4, 3), {}, ValueError, "no one stride"),
        (A, B, {"out": zeros(3, 2)}, ValueError, r"out has shape \(3, 2\).*\(2, 3\)"),
        (A, B, {"out": zeros(3, 2).T}, ValueError, "its rows must be contiguous"),
        (A, B, {"c": zeros(3)}, ValueError, "c has shape"),
        (A, SQUARE, {"out": A}, ValueError, "out overlaps a"),
        (A, SQUARE, {"out": SQUARE[2:]}, ValueError, "out overlaps b"),
        (A, B, {"out": TALL[1:], "c": TALL[:2]}, ValueError, "out overlaps c"),
        (A, B, {"bias": zeros(2)}, ValueError, "each of 3 columns"),
        (A, B, {"bias": zeros(6)[::2]}, ValueError, "bias.*contiguous"),
        (SQUARE, SQUARE, {"scale_a": zeros(1, 4)}, ValueError, "each of 4 rows"),
        (SQUARE, SQUARE, {"scale_b": zeros(4, 1)}, ValueError, "each of 4 columns"),
        (zeros(2, 2, 4), B, {"scale_a": zeros(2, 1, 1)}, ValueError, r"\(2, 1\) or \(2, 2, 1\)"),
        (zeros(5, 2, 4), B, {"scale_a": zeros(2, 5, 1)}, ValueError, "one value for each row"),
        (A, B, {"activation": "tanh"}, ValueError, "one of: none relu gelu gelu_tanh silu"),
        (A, B.astype("f2"), {}, TypeError, "b is f16, but a is f32"),
        (A.astype("i8"), B.astype("i8"), {}, TypeError, "a must be float16"),
        (A, B, {"bias": zeros(3, dtype="f8")}, TypeError, "bias is f64, but the result is f32"),
        (A, B, {"scale_a": zeros(1, dtype="f8")}, TypeError, "scales are f32"),
        (A, B, {"out": zeros(2, 3), "out_dtype": "f16"}, TypeError, "out_dtype is f16"),
    ],
)
def test_refuses(a, b, more, error, message):
    with pytest.raises(error, match=message):
        call_of(a, b, **more)


def test_out_may_lie_between_the_rows_of_an_input():
    both = zeros(2, 7)
    assert call_of(both[:, :4], B, both[:, 4:]).fields()["ldd"] == 7


def test_host_memory_is_never_launched():
    with pytest.raises(ValueError, match="not on a CUDA device"):
        _cache.plan(call_of(A, B))
    with pytest.raises(TypeError, match="PyTorch tensor or a CuPy array, not ndarray"):
        tilesmith.matmul(A, B)


def test_problems_take_the_frameworks_types_and_refuse_others():
    problem = Problem(np.int64(1), 2, 3, np.float16, bias=True, out_dtype=np.dtype("f4"))
    assert repr(problem) == "Problem(1, 2, 3, 'f16', 'nn', out_dtype='f32', bias=True)"
    with pytest.raises(ValueError, match="dtype is 'complex64'"):
        Problem(1, 2, 3, np.complex64)
    with pytest.raises(ValueError, match="m has the wrong type"):
        Problem("1", 2, 3)
