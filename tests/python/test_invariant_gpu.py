"""A row has the same bits in every batch, through the kernels that applications get untuned."""

import subprocess
import sys
from pathlib import Path

import pytest

import tilesmith

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("no GPU", allow_module_level=True)
pytest.importorskip("tilesmith.torch")

EXAMPLE = Path(__file__).parents[2] / "examples" / "llama_invariant.py"


def assert_rows_keep_their_bits(product, x):
    """`product` takes some of the rows of x."""
    whole = product(x)
    for rows in (slice(0, 1), slice(1, 2), slice(5, 6), slice(3, 19), slice(40, 168)):
        assert torch.equal(product(x[rows]).view(torch.uint8), whole[rows].view(torch.uint8)), rows


def test_a_ragged_product_with_an_epilogue_and_zeros_of_both_signs():
    x = torch.randn(300, 4100, device="cuda").half()
    x[0], x[1], x[2] = 0.0, -0.0, torch.nan
    weight = torch.randn(4100, 1000, device="cuda").half()
    weight[:, :8] = weight[:, :8].abs()
    options = {"alpha": 0.01, "activation": "silu", "out_dtype": torch.float32, "invariant": True}
    assert_rows_keep_their_bits(lambda a: tilesmith.matmul(a, weight, **options), x)


def test_fp8_where_one_rows_scale_passes_for_a_tensors():
    x = torch.randn(300, 4096, device="cuda")
    weight = torch.randn(1024, 4096, device="cuda").to(torch.float8_e4m3fn).T
    options = {"alpha": 0.3, "scale_b": torch.tensor(0.7, device="cuda"), "invariant": True}

    def product(a):
        scale = a.abs().amax(1) / 448
        codes = (a / scale[:, None]).to(torch.float8_e4m3fn)
        return tilesmith.matmul(codes, weight, scale_a=scale, out_dtype=torch.float32, **options)

    assert_rows_keep_their_bits(product, x)


def test_a_quantised_layer():
    model = torch.nn.Sequential(torch.nn.Linear(4096, 1024, device="cuda", dtype=torch.bfloat16))
    tilesmith.torch.quantise_linears(model, invariant=True)
    assert_rows_keep_their_bits(model, torch.randn(300, 4096, device="cuda").bfloat16())


def test_the_example_gets_equal_bits_underneath_cublas():
    done = subprocess.run([sys.executable, EXAMPLE], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
