"""A linear layer with a quantised weight."""

from collections.abc import Collection, Mapping
from typing import Any, cast

import torch
from torch import Tensor, nn

from tilesmith import _native
from tilesmith._checkpoint import NAMES, Format, describe
from tilesmith._packed import E4M3, TYPE_NAMES, Descriptor, PackedWeight, summary
from tilesmith._problem import Problem
from tilesmith._quantise import pack
from tilesmith.torch import _launch, _packed_matmul
from tilesmith.torch._arrays import quantise_activations
from tilesmith.torch._rounding import Scheme, checked_group, dequantise, rounded

_DTYPES = (torch.float16, torch.bfloat16)
_ARRAY_NAMES = PackedWeight._fields[1:]
# A word of eight zero points that are all the default, as each format stores it.
_DEFAULT_ZEROS = {"gptq": 0x77777777, "gptq_v2": 0x88888888 - 2**32}


def _linear(input: Tensor, weight: PackedWeight, bias: Tensor | None, invariant: bool) -> Tensor:
    a, scale_a, out_dtype = input.contiguous(), None, None
    if weight.descriptor.dtype == E4M3:
        a, scale_a = quantise_activations(a)
        out_dtype = input.dtype
    return _packed_matmul.matmul(
        a, weight, None, None, bias, scale_a, 1.0, 0.0, "none", "", out_dtype, invariant
    )


class _WithGradient(torch.autograd.Function):
    """The rounding of fp8 activations counts as no change."""

    @staticmethod
    def forward(
        ctx: Any, input: Tensor, bias: Tensor | None, invariant: bool, *weight: Any
    ) -> Tensor:
        ctx.descriptor = weight[0]
        ctx.save_for_backward(*weight[1:])
        return _linear(input, PackedWeight(*weight), bias, invariant)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        grad_input = grad_bias = None
        if ctx.needs_input_grad[0]:
            weight = PackedWeight(ctx.descriptor, *ctx.saved_tensors)
            grad_input = grad @ dequantise(weight).to(grad.dtype)
        if ctx.needs_input_grad[1]:
            grad_bias = _launch.stacked_rows(grad).sum(0)
        return grad_input, grad_bias, None, *(None for _ in PackedWeight._fields)


def _saved_descriptor(state: Mapping[str, Any], prefix: str) -> Descriptor:
    """Refuses a version that the library does not know, and a permutation that is none."""
    fields = state[prefix + "descriptor"].tolist()
    count = len(Descriptor._fields)
    # Another version may have other fields, and is then the thing to report.
    descriptor = Descriptor(*(fields + [0] * count)[:count])
    _native.packed_bytes(descriptor)
    if len(fields) != count or descriptor.version == 0:
        raise ValueError("it is not the descriptor of a packed weight")
    if descriptor.permuted and prefix + "permutation" in state:
        places = state[prefix + "permutation"].view(torch.int32).sort().values
        if not torch.equal(places, torch.arange(descriptor.k).to(places)):
            raise ValueError("the permutation is damaged; it must hold each of k once")
    return descriptor


class QuantisedLinear(nn.Module):
    """In place of an `nn.Linear` whose weight is not trained. Gradients pass through it.

    `dtype` is that of its input and output. Only block-scaled fp8 leaves a choice, which is by
    default the bias's type, or else bfloat16. Set `invariant` for rows whose bits do not depend on
    the batch.
    """

    invariant: bool = False

    def __init__(
        self, weight: PackedWeight, bias: Tensor | None = None, dtype: torch.dtype | None = None
    ) -> None:
        super().__init__()
        self.descriptor = d = weight.descriptor
        self.in_features, self.out_features = d.k, d.n
        if d.dtype != E4M3:
            self.dtype = _launch.DTYPES[TYPE_NAMES[d.dtype]]
        else:
            has_type = bias is not None and bias.dtype in _DTYPES
            self.dtype = dtype or (cast(Tensor, bias).dtype if has_type else torch.bfloat16)
        if dtype not in (None, self.dtype) or self.dtype not in _DTYPES:
            raise TypeError(f"dtype cannot be {dtype} with a weight of {summary(d)}")
        if bias is not None and bias.shape != (d.n,):
            raise ValueError(f"bias has shape {tuple(bias.shape)}; it must be ({d.n},)")
        for name, array in zip(_ARRAY_NAMES, weight[1:], strict=True):
            self.register_buffer(name, array)
        if bias is not None:
            bias = bias.detach().to(weight.codes.device, self.dtype, copy=True)
        self.register_parameter("bias", None if bias is None else nn.Parameter(bias, False))

    @classmethod
    def from_checkpoint(
        cls, tensors: Mapping[str, Tensor], format: Format, *, dtype: torch.dtype | None = None
    ) -> "QuantisedLinear":
        """From what `tilesmith.pack` takes, and perhaps a "bias".

        Unlike `pack`, it rounds group scales to a `dtype` that is not theirs. It also leaves out
        the zero points of a symmetric GPTQ checkpoint, so that no kernel reads them.
        """
        arrays = {name: x for name, x in tensors.items() if name != "bias" and x is not None}
        scales = NAMES[format].scales if format in NAMES else ""
        if dtype in _DTYPES and format != "block_fp8" and scales in arrays:
            given = arrays[scales]
            is_grouped = given.ndim == 2 and min(given.shape) > 1
            if is_grouped and given.is_floating_point():
                arrays[scales] = given.to(dtype)
        if format in _DEFAULT_ZEROS and "qzeros" in arrays:
            describe(arrays, format, dtype)  # Their shape may show that the codes have 8 bits.
            if (arrays["qzeros"] == _DEFAULT_ZEROS[format]).all():
                del arrays["qzeros"]
        return cls(pack(arrays, format, dtype=dtype), tensors.get("bias"), dtype)

    @classmethod
    def from_linear(
        cls,
        linear: nn.Linear,
        scheme: Scheme = "int4",
        *,
        group: int | None = None,
        zero_points: bool = False,
        dtype: torch.dtype | None = None,
    ) -> "QuantisedLinear":
        """Rounds each weight to the nearest code. `group=0` is one scale for each output."""
        dtype = dtype or linear.weight.dtype
        if dtype not in _DTYPES:
            raise TypeError(f"the layer is {dtype}; pass dtype=torch.bfloat16 or torch.float16")
        arrays, format = rounded(linear.weight, scheme, group, zero_points, dtype)
        return cls(pack(arrays, format, dtype=dtype), linear.bias, dtype)

    @classmethod
    def from_state_dict(
        cls, state: Mapping[str, Tensor], prefix: str = "", *, dtype: torch.dtype | None = None
    ) -> "QuantisedLinear":
        """The layer whose `state_dict` this is. It shares the weight's arrays with it."""
        arrays = (state.get(prefix + name) for name in _ARRAY_NAMES)
        weight = PackedWeight(_saved_descriptor(state, prefix), *arrays)
        if weight.codes is None:
            raise KeyError(prefix + "codes")
        return cls(weight, state.get(prefix + "bias"), dtype)

    @property
    def packed(self) -> PackedWeight:
        x = self._buffers  # Several times as fast as attributes.
        return PackedWeight(self.descriptor, x["codes"], x["scales"], x["zeros"], x["permutation"])

    def problem(self, tokens: int) -> Problem:
        """What the layer multiplies for that many rows, for `tilesmith.tune` and `query`."""
        return self.packed.problem(
            tokens, out_dtype=self.dtype, bias=self.bias is not None, invariant=self.invariant
        )

    def forward(self, input: Tensor) -> Tensor:
        if input.dtype != self.dtype:
            if not torch.is_autocast_enabled(input.device.type):
                raise TypeError(f"the input is {input.dtype}, but the layer takes {self.dtype}")
            input = input.to(self.dtype)
        bias = self._parameters["bias"]
        if _launch.needs_grad(input, bias):
            return cast(Tensor, _WithGradient.apply(input, bias, self.invariant, *self.packed))
        return _linear(input, self.packed, bias, self.invariant)

    def extra_repr(self) -> str:
        return f"{summary(self.descriptor)}, bias={self.bias is not None}"

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        # A tensor, as safetensors holds nothing else.
        destination[prefix + "descriptor"] = torch.tensor(self.descriptor, device="cpu")

    def _load_from_state_dict(self, state: Any, prefix: str, *rest: Any) -> None:
        """Copies nothing unless the bytes mean to this layer what they meant to the saved one."""
        _, _, missing_keys, _, error_messages = rest
        key = prefix + "descriptor"
        try:
            if key in state:
                saved = _saved_descriptor(state, prefix)
                if saved != self.descriptor:
                    raise ValueError(
                        f"the saved weight is {summary(saved)}, and the layer's "
                        f"{summary(self.descriptor)}. They must be alike, and from one format; "
                        "make the layer with QuantisedLinear.from_state_dict"
                    )
            elif any(prefix + name in state for name in _ARRAY_NAMES):
                raise ValueError("it is missing, so the order of the arrays is unknown")
            else:
                missing_keys.append(key)
        except ValueError as error:
            error_messages.append(f"{key}: {error}")
            return
        others = {name: value for name, value in state.items() if name != key}
        super()._load_from_state_dict(others, prefix, *rest)


def quantise_linears(
    model: nn.Module,
    scheme: Scheme = "int4",
    *,
    group: int | None = None,
    zero_points: bool = False,
    skip: Collection[str] = (),
    invariant: bool = False,
) -> list[str]:
    """Replaces the `nn.Linear` layers within a model by `from_linear`, and returns their names.

    It leaves alone those named in `skip`, and subclasses. If one cannot be quantised, none is.
    """
    checked_group(scheme, group, zero_points)
    modules = dict(model.named_modules(remove_duplicate=False))
    if unknown := set(skip) - modules.keys():
        raise ValueError(f"skip names {min(unknown)!r}, which is no module of the model")
    names = [x for x in modules if x and x not in skip and type(modules[x]) is nn.Linear]
    made: dict[nn.Module, QuantisedLinear] = {}
    for name in names:
        linear = cast(nn.Linear, modules[name])
        try:
            if linear not in made:
                made[linear] = QuantisedLinear.from_linear(
                    linear, scheme, group=group, zero_points=zero_points
                )
        except (TypeError, ValueError) as error:
            raise type(error)(f"{name}: {error}. To leave it as it is, name it in skip") from None
    for name in names:
        made[modules[name]].invariant = invariant
        model.set_submodule(name, made[modules[name]])
    return names
