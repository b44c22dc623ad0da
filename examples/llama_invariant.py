"""Shows that a Llama-3-8B block's linear layers give a token the same bits in every batch.

The layers are plain `nn.Linear`, in bf16 with random weights. One token goes through each, alone
and then as the last row of larger and larger batches. The table counts the values of its result
that differ from those that it got alone: with cuBLAS, and with tilesmith underneath it, untuned.
"""

import sys

import tilesmith

tilesmith.enable(invariant=True)  # What `tilesmith run --invariant` does.

import torch  # noqa: E402

BATCHES = (16, 128, 2048)
# Inputs and outputs.
LAYERS = {"qkv": (4096, 6144), "out": (4096, 4096), "gate_up": (4096, 28672), "down": (14336, 4096)}


def changed_values(layer: torch.nn.Linear, tokens: torch.Tensor) -> list[int]:
    alone = layer(tokens[-1:])[0].view(torch.int16)
    return [int((layer(tokens[-size:])[-1].view(torch.int16) != alone).sum()) for size in BATCHES]


def line(name: str, values: object, cells: list[object]) -> str:
    return f"{name:8}{values:>7}" + "".join(f"{cell:>8}" for cell in cells)


@torch.no_grad()
def main() -> int:
    if not torch.cuda.is_available():
        print("This example needs a GPU.", file=sys.stderr)
        return 3
    torch.manual_seed(0)
    print(f"{'':15}{'cuBLAS, at batch':>24}{'tilesmith, at batch':>24}")
    print(line("layer", "values", [*BATCHES, *BATCHES]))
    changed = 0
    for name, (inputs, outputs) in LAYERS.items():
        layer = torch.nn.Linear(inputs, outputs, bias=False, device="cuda", dtype=torch.bfloat16)
        tokens = torch.randn(max(BATCHES), inputs, device="cuda", dtype=torch.bfloat16)
        with tilesmith.paused():
            theirs = changed_values(layer, tokens)
        ours = changed_values(layer, tokens)
        print(line(name, outputs, [*theirs, *ours]))
        changed += sum(ours)
    summary = tilesmith.summary()
    print(f"tilesmith served {summary.served} of {summary.calls} calls. {summary.warning}".strip())
    return 0 if changed == 0 and summary.served == summary.calls > 0 else 1


if __name__ == "__main__":
    sys.exit(main())
