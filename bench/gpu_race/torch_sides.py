"""PyTorch, eager and compiled."""

import itertools
from collections.abc import Callable
from types import FunctionType
from typing import Any

import torch
from torch._inductor import config as inductor

from bench.race.fusable import Fusable, Library
from bench.seeded_models.layers import Model

from .rows import Problem
from .side import Side
from .torch_layers import TorchLayers

Function = Callable[..., list[Any]]

TORCH = Library(
    tanh=torch.tanh,
    sigmoid=torch.sigmoid,
    rsqrt=torch.rsqrt,
    square=torch.square,
    maximum=torch.maximum,
    where=torch.where,
    split=lambda x, count: x.chunk(count, -1),
    row_sum=lambda x: x.sum(-1),
    row_mean=lambda x: x.mean(-1, keepdim=True),
)
_OPS = {
    "Floor": torch.floor,
    "Rint": torch.round,
    "Conj": torch.conj_physical,  # torch.conj only sets a flag
    "Less": torch.lt,
    "Add": torch.add,
    "BiasAdd": torch.add,
}
_serial_numbers = itertools.count()


def set_up_torch(allows_tf32: bool) -> None:
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = allows_tf32


def _bincount(bins: int, device: str, is_compiled: bool) -> Function:
    """torch.bincount would make a bin for every value up to the largest, and waits to learn it."""
    if is_compiled:
        # Values past the last bin add 0, each in another place so that they do not contend.
        return lambda x: [x.new_zeros(bins).index_add(0, x % bins, (x < bins).to(x.dtype))]
    if device == "cpu":  # where histc takes only floats
        return lambda x: [torch.histc(x.double(), bins, 0, bins - 1).int()]
    return lambda x: [torch.histc(x, bins, 0, bins - 1)]


def _function(problem: Problem, device: str, is_compiled: bool) -> Function:
    work = problem.work
    if isinstance(work, Model):
        return work.on(TorchLayers(device))
    if isinstance(work, Fusable):
        formula = work.formula
        return lambda *inputs: formula(TORCH, *inputs)
    if work.op == "Bincount":
        return _bincount(problem.bins, device, is_compiled)
    if work.op == "BiasAddGrad":
        axes = work.summed_axes
        return lambda x: [x.sum(axes)]
    op = _OPS[work.op]
    return lambda *inputs: [op(*inputs)]


def _with_own_code(function: Any) -> Function:
    """Rows that shared a code object would search each other's guards, and soon stop compiling."""
    code = function.__code__.replace(co_name=f"row{next(_serial_numbers)}")
    return FunctionType(code, function.__globals__, closure=function.__closure__)


def _side(function: Function, problem: Problem, device: str) -> Side:
    inputs = [torch.from_numpy(x).to(device) for x in problem.inputs]
    # Cheaper than torch.cuda.synchronize, which also switches devices.
    wait = torch.cuda.current_stream().synchronize if device == "cuda" else lambda: None

    def step() -> list[Any]:
        outputs = function(*inputs)
        wait()
        return outputs

    return Side(step, lambda x: x.cpu().numpy())


def eager_side(problem: Problem, device: str) -> Side:
    return _side(_function(problem, device, is_compiled=False), problem, device)


def compiled_side(problem: Problem, device: str, mode: str = "default") -> Side:
    inductor.freezing = isinstance(problem.work, Model)  # folds weights, as our passes do
    function = _with_own_code(_function(problem, device, is_compiled=True))
    compiled = torch.compile(function, fullgraph=True, dynamic=False, mode=mode)
    return _side(compiled, problem, device)
