"""JAX, under jit."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bench.race.fusable import Fusable, Library
from bench.seeded_models.layers import Model

from .jax_layers import JaxLayers
from .rows import Problem
from .side import Side

JAX = Library(
    tanh=jnp.tanh,
    sigmoid=jax.nn.sigmoid,
    rsqrt=jax.lax.rsqrt,
    square=jnp.square,
    maximum=jnp.maximum,
    where=jnp.where,
    split=lambda x, count: jnp.split(x, count, -1),
    row_sum=lambda x: x.sum(-1),
    row_mean=lambda x: x.mean(-1, keepdims=True),
)
_OPS = {
    "Floor": jnp.floor,
    "Rint": jnp.rint,
    "Conj": jnp.conj,
    "Less": jnp.less,
    "Add": jnp.add,
    "BiasAdd": jnp.add,
}


def set_up_jax(allows_tf32: bool) -> None:
    jax.config.update("jax_enable_x64", True)  # or the float64 rows would run in float32
    jax.config.update("jax_default_matmul_precision", "default" if allows_tf32 else "highest")


def _function(problem: Problem) -> Callable[..., list[Any]]:
    work, bins = problem.work, problem.bins
    if isinstance(work, Model):
        return work.on(JaxLayers())
    if isinstance(work, Fusable):
        return lambda *inputs: work.formula(JAX, *inputs)
    if work.op == "Bincount":
        return lambda x: [jnp.zeros(bins, jnp.int32).at[x].add(1, mode="drop")]
    if work.op == "BiasAddGrad":
        return lambda x: [x.sum(work.summed_axes)]
    return lambda *inputs: [_OPS[work.op](*inputs)]


def jax_side(problem: Problem, device: str) -> Side:
    place = jax.devices(device)[0]  # raises, where JAX by itself would fall back to the CPU
    inputs = [jax.device_put(x, place) for x in problem.inputs]
    with jax.default_device(place):
        function = jax.jit(_function(problem))

    def step() -> list[Any]:
        outputs: list[Any] = function(*inputs)
        for output in outputs:
            output.block_until_ready()
        return outputs

    return Side(step, np.asarray)
