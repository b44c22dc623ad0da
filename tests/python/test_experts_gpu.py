"""Experts and gates on a GPU. experts_anywhere.py has the tests that the CPU runs too."""

import pytest

import tilesmith

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("no GPU", allow_module_level=True)

from experts_anywhere import ENDS, EXPERTS, ROWS, TOKENS, Anywhere, K, N, by_experts  # noqa: E402
from quantised_anywhere import assert_rounds_to  # noqa: E402


class TestOnGpu(Anywhere):
    device = "cuda"

    def test_one_graph_of_a_layer_serves_any_routing(self):
        layer, _ = self.expert_layers("Qwen3Moe")
        x, (choices, weights) = self.normal(TOKENS, K), self.choices()
        graph = torch.cuda.CUDAGraph()
        with torch.no_grad():
            with torch.cuda.graph(graph):
                result = layer(x, choices, weights)
            # The last has no expert at all, as on a rank of a parallel model that none chose.
            for routing in (self.choices()[0], 2, EXPERTS):
                choices[...] = routing
                graph.replay()
                assert torch.equal(result, layer(x, choices, weights))
                assert bool(result.any()) == bool((choices < EXPERTS).any())

    def test_training_never_waits_for_the_gpu(self):
        layer, _ = self.expert_layers("Qwen3Moe")
        x, (choices, weights) = self.normal(TOKENS, K).requires_grad_(), self.choices()
        torch.cuda.set_sync_debug_mode("error")
        try:
            layer(x, choices, weights.requires_grad_()).sum().backward()
        finally:
            torch.cuda.set_sync_debug_mode("default")
        assert x.grad.isfinite().all() and x.grad.any()

    def test_cupy_multiplies_experts(self):
        cupy = pytest.importorskip("cupy")
        a, b = self.small(ROWS, K, dtype=torch.half), self.small(EXPERTS, K, N, dtype=torch.half)
        left, right, offs = (cupy.asarray(x.cpu().numpy()) for x in (a, b, self.offs()))
        result = tilesmith.grouped_matmul(left, right, offs=offs)
        assert_rounds_to(torch.from_numpy(result.get())[: ENDS[-1]], by_experts(a, b))
