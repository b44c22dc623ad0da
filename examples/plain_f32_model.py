"""An ordinary float32 PyTorch model that knows nothing of tilesmith. It prints the time of its
output and of its gradients, and their errors against the same model in float64. Compare

    python plain_f32_model.py
    tilesmith run --f32 emulated --fixed -- python plain_f32_model.py
"""

import copy
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn

TOKENS, WIDTH, LAYERS, REPEATS = 4096, 1024, 4, 20


def forward(model: nn.Module, x: Tensor) -> Tensor:
    with torch.no_grad():
        output: Tensor = model(x)
    return output


def gradients(model: nn.Module, x: Tensor) -> Tensor:
    loss = (model(x) - x).square().mean()
    return torch.cat([g.flatten() for g in torch.autograd.grad(loss, list(model.parameters()))])


def milliseconds(work: Callable[[nn.Module, Tensor], Tensor], model: nn.Module, x: Tensor) -> float:
    work(model, x)
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(REPEATS):
        work(model, x)
    torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1e3 / REPEATS


def main() -> None:
    torch.manual_seed(0)
    model = nn.Sequential()
    for _ in range(LAYERS):
        up, down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
        model.extend([nn.LayerNorm(WIDTH), up, nn.GELU(), down])
    model.cuda()
    x = torch.randn(TOKENS, WIDTH, device="cuda")
    in_f64 = copy.deepcopy(model).double()
    for work in (forward, gradients):
        exact = work(in_f64, x.double())
        error = (work(model, x) - exact).norm() / exact.norm()
        taken = milliseconds(work, model, x)
        print(f"{work.__name__}: {taken:.2f} ms; relative error against float64 {error:.2e}")


if __name__ == "__main__":
    main()
