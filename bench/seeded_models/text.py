"""An encoder in the form of BERT, and one step of a decoder in the form of GPT-2."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .layers import Forward, Model, Seeded


@dataclass(frozen=True)
class Transformer:
    blocks: int
    width: int
    heads: int
    vocabulary: int
    positions: int


MINILM = Transformer(blocks=6, width=384, heads=12, vocabulary=30522, positions=512)
DISTILGPT2 = Transformer(blocks=6, width=768, heads=12, vocabulary=50257, positions=1024)
TINY = Transformer(blocks=1, width=16, heads=2, vocabulary=40, positions=512)


def _encoder_block(size: Transformer, new: Seeded) -> Callable[[Any, Any], Any]:
    lib, width = new.layers, size.width
    query, key, value, mix = (new.dense(width, width) for _ in range(4))
    widen, narrow = new.dense(width, 4 * width), new.dense(4 * width, width)
    first_norm, second_norm = new.layer_norm(width), new.layer_norm(width)

    def block(x: Any, bias: Any) -> Any:
        q, k, v = [lib.split_heads(layer(x), size.heads) for layer in (query, key, value)]
        x = first_norm(x + mix(lib.join_heads(lib.attention(q, k, v, bias))))
        return second_norm(x + narrow(lib.gelu(widen(x))))

    return block


def _encoder(size: Transformer, new: Seeded) -> Forward:
    word, place, kind = (new.embedding(n, size.width) for n in (size.vocabulary, size.positions, 2))
    norm = new.layer_norm(size.width)
    blocks = [_encoder_block(size, new) for _ in range(size.blocks)]
    lib = new.layers

    def forward(ids: Any, mask: Any, positions: Any, kinds: Any) -> list[Any]:
        x, bias = norm(word(ids) + kind(kinds) + place(positions)), lib.mask_bias(mask)
        for block in blocks:
            x = block(x, bias)
        return [x]

    return forward


def _decoder_block(size: Transformer, new: Seeded) -> Callable[..., tuple[Any, Any, Any]]:
    lib, width = new.layers, size.width
    project, mix = new.dense(width, 3 * width), new.dense(width, width)
    widen, narrow = new.dense(width, 4 * width), new.dense(4 * width, width)
    first_norm, second_norm = new.layer_norm(width), new.layer_norm(width)

    def block(x: Any, bias: Any, keys: Any, values: Any) -> tuple[Any, Any, Any]:
        parts = lib.split(project(first_norm(x)), 3)
        q, k, v = [lib.split_heads(part, size.heads) for part in parts]
        keys, values = lib.append_tokens(keys, k), lib.append_tokens(values, v)
        x = x + mix(lib.join_heads(lib.attention(q, keys, values, bias)))
        return x + narrow(lib.tanh_gelu(widen(second_norm(x)))), keys, values

    return block


def _decoder(size: Transformer, new: Seeded) -> Forward:
    lib = new.layers
    table = new.weights(size.vocabulary, size.width, deviation=size.width**-0.5)
    word, head = lib.embedding(table), lib.dense(table.T, None)
    place, norm = new.embedding(size.positions, size.width), new.layer_norm(size.width)
    blocks = [_decoder_block(size, new) for _ in range(size.blocks)]

    def forward(ids: Any, mask: Any, positions: Any, *past: Any) -> list[Any]:
        x, bias = word(ids) + place(positions), lib.mask_bias(mask)
        present = []
        for index, block in enumerate(blocks):
            x, keys, values = block(x, bias, past[2 * index], past[2 * index + 1])
            present += [keys, values]
        return [head(norm(x)), *present]

    return forward


def _sentences(size: Transformer, batch: int, tokens: int) -> list[NDArray[Any]]:
    """Ids, a mask and positions. Each sentence starts with some padding."""
    random = np.random.default_rng(2)
    positions = np.tile(np.arange(tokens), (batch, 1))
    mask = positions >= random.integers(1, 2 + tokens // 4, (batch, 1))
    return [random.integers(0, size.vocabulary, (batch, tokens)), mask.astype(np.int64), positions]


def _encoder_inputs(size: Transformer, tokens: int, batch: int) -> list[NDArray[Any]]:
    ids, mask, positions = _sentences(size, batch, tokens)
    return [ids, mask, positions, (2 * positions > tokens).astype(np.int64)]


def _decoder_inputs(size: Transformer, tokens: int, batch: int) -> list[NDArray[Any]]:
    ids, mask, positions = _sentences(size, batch, tokens + 1)
    shape = (2 * size.blocks, batch, size.heads, tokens, size.width // size.heads)
    past = np.random.default_rng(3).standard_normal(shape, np.float32)
    return [ids[:, -1:].copy(), mask, positions[:, -1:].copy(), *past]


def encoder(tokens: int, is_tiny: bool = False) -> Model:
    size = TINY if is_tiny else MINILM
    name = f"{'tiny encoder' if is_tiny else 'MiniLM-L6'} on {tokens} tokens"
    return Model(name, partial(_encoder, size), partial(_encoder_inputs, size, tokens))


def decoder(tokens: int, is_tiny: bool = False) -> Model:
    """It takes the cache of keys and values, and gives it back one token longer."""
    size = TINY if is_tiny else DISTILGPT2
    name = f"{'tiny decoder' if is_tiny else 'distilgpt2'} after {tokens} tokens"
    return Model(name, partial(_decoder, size), partial(_decoder_inputs, size, tokens))
