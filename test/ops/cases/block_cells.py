"""The block LSTM and GRU cells, and their gradients."""

import numpy as np
import tensorflow as tf
from recording import case, random

NAMES = "x cs_prev h_prev w wci wcf wco b"


def small(*shapes, dtype=np.float32):
    return [random(shape, dtype, low=-1, high=1) for shape in shapes]


def lstm_operands(x_shape, dtype=np.float32):
    return small(x_shape, (2, 3), (2, 3), (5, 12), 3, 3, 3, 12, dtype=dtype)


def record_lstm(peepholes):
    attrs = {"use_peephole": peepholes}
    operands = lstm_operands((2, 2))
    case("LSTMBlockCell", *operands, ulps=8, **attrs)
    case("LSTMBlockCell", *operands, forget_bias=0.5, cell_clip=0.25, ulps=8, **attrs)
    case("LSTMBlockCell", *lstm_operands((2, 2), np.float16), ulps=4, **attrs)
    case("LSTMBlockCell", *lstm_operands((2, 3)), fails=True, **attrs)
    results = tf.raw_ops.LSTMBlockCell(**dict(zip(NAMES.split(), operands, strict=True)), **attrs)
    case("LSTMBlockCellGrad", *operands, *results[:6], *small((2, 3), (2, 3)), ulps=8, **attrs)
    operands = lstm_operands((3, 2, 2))
    named = dict(zip(NAMES.split(), operands, strict=True))
    for version in ("", "V2"):
        op = "BlockLSTM" + version
        case(op, np.int64(3), *operands, ulps=8, **attrs)
        case(op, np.int64(3), *operands, cell_clip=0.25, ulps=8, **attrs)
        case(op, np.int64(3), *lstm_operands((3, 1, 2)), fails=True, **attrs)
        results = getattr(tf.raw_ops, op)(seq_len_max=3, **named, **attrs)
        given = *operands, *results, *small((3, 2, 3), (3, 2, 3))
        case("BlockLSTMGrad" + version, np.int64(3), *given, ulps=16, **attrs)
        case("BlockLSTMGrad" + version, np.int64(2), *given, ulps=16, **attrs)


def record():
    record_lstm(False)
    record_lstm(True)
    operands = small((2, 2), (2, 3), (5, 6), (5, 3), 6, 3)
    case("GRUBlockCell", *operands, ulps=8)
    case("GRUBlockCell", *operands[:5], random(4), fails=True)
    case("GRUBlockCellGrad", *operands, *small(*[(2, 3)] * 4), ulps=8)
