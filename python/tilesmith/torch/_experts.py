"""The expert layers of Hugging Face's transformers, through its interface for expert kernels."""

import functools
from typing import Any

import torch
from torch import Tensor, nn

from tilesmith._routing import Routing
from tilesmith.torch import _launch
from tilesmith.torch._linear import is_ordinary
from tilesmith.torch._matmul import matmul
from tilesmith.torch._tokens import combine_rows, sort_tokens
from tilesmith.torch._unfused import gate_of

_DTYPES = (torch.bfloat16, torch.float16, torch.float32)
_ROW_ALIGN_BYTES = 16
_CLAMPED_GATE = """__device__ float epilogue(float x, float y) {{
  const float alpha = {alpha}, limit = {limit};
  x = x > limit ? limit : x;
  y = y > limit ? limit : y < -limit ? -limit : y;
  return __fdividef(x, 1 + __expf(-alpha * x)) * (y + 1);
}}"""


def _fused_gate(experts: Any, trains: bool) -> tuple[str, bool, str] | None:
    """The `gate`, `interleaved` and `function` that do what the layer does, if that is known."""
    if not experts.has_gate or "_apply_gate" in experts.__dict__:
        return None
    kind = type(experts)
    if kind._apply_gate.__name__ == "_default_apply_gate" and (gate := gate_of(experts.act_fn)):
        return gate, False, ""
    if kind.__name__ == "GptOssExperts" and not trains:  # A function has no gradient.
        return "function", True, _CLAMPED_GATE.format(alpha=experts.alpha, limit=experts.limit)
    return None


def _forward(
    experts: Any, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor, invariant: bool
) -> Tensor:
    up_name = "gate_up_proj" if experts.has_gate else "up_proj"
    up, down = getattr(experts, up_name), experts.down_proj
    if not (
        _launch.on_gpu(hidden_states)
        and all(is_ordinary(x) and x.dtype in _DTYPES for x in (up, down, top_k_weights))
        and down.shape[2 if experts.is_transposed else 1] * down.itemsize % _ROW_ALIGN_BYTES == 0
    ):
        if invariant:
            raise ValueError(
                "invariant experts need ordinary 16-bit weights on the GPU, with rows that are a "
                f"multiple of {_ROW_ALIGN_BYTES} bytes"
            )
        from transformers.integrations.moe import grouped_mm_experts_forward

        theirs: Tensor = grouped_mm_experts_forward(
            experts, hidden_states, top_k_index, top_k_weights
        )
        return theirs
    up_bias = getattr(experts, up_name + "_bias") if experts.has_bias else None
    down_bias = experts.down_proj_bias if experts.has_bias else None

    def product(
        x: Tensor, weight: Tensor, bias: Tensor | None, routing: Routing, function: str = ""
    ) -> Tensor:
        b = weight if experts.is_transposed else weight.mT
        bias = None if bias is None else bias.to(weight.dtype)
        arrays = (x, b, None, None, bias, None, None)
        return matmul(*arrays, 1.0, 0.0, "none", function, None, False, routing, invariant)

    tokens = sort_tokens(top_k_index.long(), top_k_weights, up.shape[0])
    x = hidden_states.to(up.dtype).contiguous()
    fused = _fused_gate(experts, _launch.needs_grad(x, up, up_bias))
    gate, interleaved, function = fused or ("none", False, "")
    gathered = Routing(tokens.offs, tokens.a_indices, None, gate, interleaved)
    x = product(x, up, up_bias, gathered, function)
    if not fused:
        x = (experts._apply_gate(x) if experts.has_gate else experts.act_fn(x)).to(down.dtype)
    x = product(x, down, down_bias, Routing(tokens.offs, None, tokens.scale_d))
    return combine_rows(x, tokens).to(hidden_states.dtype)


def switch_experts(model: nn.Module, *, invariant: bool = False) -> list[str]:
    """Makes tilesmith compute the expert layers of a transformers model, and returns their names.

    Only the model's configuration changes; `model.set_experts_implementation("grouped_mm")` undoes
    it. From then on, transformers knows the implementation "tilesmith". With `invariant` it is
    "tilesmith_invariant", in which a token's bits do not depend on the other tokens.
    """
    layers: dict[str, Any] = {
        name: module
        for name, module in model.named_modules()
        if all(hasattr(module, x) for x in ("config", "has_gate", "is_transposed", "down_proj"))
    }
    if not layers:
        raise ValueError(
            "the model has no expert layer that uses the interface for expert kernels of "
            "transformers 5; one that was loaded in MXFP4 needs Mxfp4Config(dequantize=True)"
        )
    for name, layer in layers.items():
        if layer.down_proj.element_size() == 1:
            raise TypeError(f"{name} has quantised weights, which have an interface of their own")

    from transformers.integrations.moe import ALL_EXPERTS_FUNCTIONS

    name = "tilesmith_invariant" if invariant else "tilesmith"
    ALL_EXPERTS_FUNCTIONS.register(name, functools.partial(_forward, invariant=invariant))
    for layer in layers.values():
        layer.config._experts_implementation = name
    return list(layers)
