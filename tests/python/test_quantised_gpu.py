"""Quantised weights on a GPU. quantised_anywhere.py has the tests that the CPU runs too."""

import pytest

import tilesmith

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("no GPU", allow_module_level=True)

from checkpoints import Case, Weight, assert_same_bytes  # noqa: E402
from quantised_anywhere import (  # noqa: E402
    BLOCKS,
    PERMUTED,
    Anywhere,
    assert_rounds_to,
    each_case,
)


def arrays_of(packed):
    return {name: x for name, x in packed._asdict().items() if isinstance(x, torch.Tensor)}


class TestOnGpu(Anywhere):
    device = "cuda"

    @each_case
    def test_packs_as_the_cpu_does(self, case):
        on_cpu = tilesmith.pack(Weight(case).arrays(), case.format, dtype=case.dtype)
        on_gpu, _ = self.packed(case)
        assert on_gpu.descriptor == on_cpu.descriptor
        assert_same_bytes(arrays_of(on_gpu), arrays_of(on_cpu))

    def test_packs_a_large_weight_on_the_current_stream(self):
        arrays = Weight(PERMUTED, n=2048, k=4096).arrays("cuda")
        late = {name: torch.zeros_like(x) for name, x in arrays.items()}
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(50_000_000)
            for name, x in arrays.items():
                late[name].copy_(x)
            assert_same_bytes(tilesmith.unpack(tilesmith.pack(late, "gptq")), arrays)

    @pytest.mark.parametrize("case", [PERMUTED, BLOCKS], ids=str)
    def test_a_layers_first_call_can_be_captured(self, case):
        layer, weight, bias = self.layer(case)
        x, _ = self.inputs(case, 13)
        graph = torch.cuda.CUDAGraph()
        with tilesmith.early_start(), torch.cuda.graph(graph):
            y = layer(x)
        for _ in range(2):
            values, exact = self.inputs(case, 13)
            x.copy_(values)
            graph.replay()
            assert_rounds_to(y, exact @ weight.T + bias)

    def test_a_layer_packed_on_the_cpu_runs_on_the_gpu(self):
        weight = Weight(PERMUTED)
        layer = tilesmith.torch.QuantisedLinear.from_checkpoint(weight.arrays(), "gptq").cuda()
        x, exact = self.inputs(PERMUTED, 4)
        assert_rounds_to(layer(x), exact @ weight.values.double().T)

    def test_a_layer_is_tuned_by_its_problem(self, empty_cache):
        layer, weight, bias = self.layer(Case("awq", zeros=True))
        tilesmith.tune(layer.problem(4), budget="8s", quiet=True)
        assert tilesmith.query(layer.problem(4)).match == "exact"
        x, exact = self.inputs(PERMUTED, 4)
        assert_rounds_to(layer(x), exact @ weight.T + bias)

    def test_cupy_packs_and_multiplies(self):
        cupy = pytest.importorskip("cupy")
        weight = Weight(PERMUTED)
        arrays = {name: cupy.asarray(x.numpy()) for name, x in weight.arrays().items()}
        packed = tilesmith.pack(arrays, "gptq")
        unpacked = {x: torch.from_numpy(y.get()) for x, y in tilesmith.unpack(packed).items()}
        assert_same_bytes(unpacked, weight.arrays())
        _, exact = self.inputs(PERMUTED, 4)
        result = tilesmith.matmul(cupy.asarray(exact.half().numpy()), packed)
        assert_rounds_to(torch.from_numpy(result.get()), exact @ weight.values.double().T)
