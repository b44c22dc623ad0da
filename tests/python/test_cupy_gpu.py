"""Small integers make every sum exact, so results must equal NumPy's."""

import numpy as np
import pytest

import tilesmith

cupy = pytest.importorskip("cupy")
try:
    cupy.cuda.runtime.getDeviceCount()
except cupy.cuda.runtime.CUDARuntimeError:
    pytest.skip("no GPU", allow_module_level=True)
rng = np.random.default_rng(0)


def small(*shape, dtype="f2"):
    return rng.integers(-1, 2, shape).astype(dtype)


def product(a, b):
    return a.astype(float) @ b.astype(float)


@pytest.mark.parametrize("dtype, out_dtype", [("f2", "f2"), ("f4", "f4"), ("i1", "i4")])
def test_types(dtype, out_dtype):
    a, b = small(48, 128, dtype=dtype), small(80, 128, dtype=dtype)
    result = tilesmith.matmul(cupy.asarray(a), cupy.asarray(b).T)
    assert isinstance(result, cupy.ndarray) and result.dtype == out_dtype
    np.testing.assert_array_equal(result.get(), product(a, b.T))


def test_views_and_epilogue():
    a, b, bias, whole = small(48, 136), small(80, 128), small(80), cupy.asarray(small(48, 96))
    expected = whole.get()
    expected[:, 8:88] = np.maximum(product(a[:, 8:], b.T) + bias, 0)
    a, b, bias = map(cupy.asarray, (a, b, bias))
    tilesmith.matmul(a[:, 8:], b.T, out=whole[:, 8:88], bias=bias, activation="relu")
    np.testing.assert_array_equal(whole.get(), expected)


def test_is_captured_from_the_current_stream():
    a, b, values = cupy.asarray(small(48, 128)), small(80, 128), small(48, 128)
    on_gpu = cupy.asarray(b).T
    out = tilesmith.matmul(a, on_gpu)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        tilesmith.matmul(a, on_gpu, out=out)
        graph = stream.end_capture()
        a.set(values)
        stream.synchronize()
        graph.launch()
        stream.synchronize()
    np.testing.assert_array_equal(out.get(), product(values, b.T))


def test_refuses_other_arrays():
    with pytest.raises(TypeError, match="b must be a CuPy array"):
        tilesmith.matmul(cupy.asarray(small(2, 2)), small(2, 2))
