"""Emulated f32 as applications get it untuned: from `matmul`, and underneath an unchanged model."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tilesmith

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("no GPU", allow_module_level=True)

EXAMPLE = Path(__file__).parents[2] / "examples" / "plain_f32_model.py"


def test_matmul_errs_no_more_than_pytorch():
    a, b = torch.randn(2047, 1027, device="cuda"), torch.randn(1027, 2049, device="cuda")
    exact = a.double() @ b.double()
    ours = (tilesmith.matmul(a, b, f32="emulated") - exact).norm()
    assert ours <= (a @ b - exact).norm()


def test_an_unchanged_model_is_served_and_errs_no_more(tmp_path):
    if torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("untuned problems are served only on sm_90")

    def errors(*launcher):
        output = subprocess.check_output([*launcher, sys.executable, EXAMPLE], text=True)
        print(output)
        return [float(error) for error in re.findall(r"float64 (\S+)", output)]

    summary = tmp_path / "summary.json"
    run = ["run", "--f32", "emulated", "--fixed", "--summary", summary, "--"]
    ours, theirs = errors(sys.executable, "-m", "tilesmith", *run), errors()
    assert len(ours) == 2 and all(x <= y for x, y in zip(ours, theirs, strict=True))
    rows = json.loads(summary.read_text())["problems"]
    emulated = [row for row in rows if row["problem"]["dtype"] == "f32_emulated"]
    assert emulated and all(row["served"] == row["calls"] for row in emulated)
