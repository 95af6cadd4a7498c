"""Fake quantization and its gradients, and the conversions to and from the quantized dtypes."""

import numpy as np
import tensorflow as tf
from recording import case, random

QUANTIZED = [tf.qint8, tf.quint8, tf.qint16, tf.quint16, tf.qint32]
LOWS, HIGHS = np.float32([-1, 0, 0.5, -3]), np.float32([2, 0, 3, -0.25])


def record_fake_quant(x, gradient):
    for attrs in ({}, {"num_bits": 3, "narrow_range": True}, {"num_bits": 16}):
        case("FakeQuantWithMinMaxArgs", x, min=-1.3, max=2.5, **attrs)
        case("FakeQuantWithMinMaxArgsGradient", gradient, x, min=-1.3, max=2.5, **attrs)
        for low, high in zip(LOWS, HIGHS, strict=True):
            case("FakeQuantWithMinMaxVars", x, low, high, **attrs)
            case("FakeQuantWithMinMaxVarsGradient", gradient, x, low, high, ulps=1, **attrs)
        case("FakeQuantWithMinMaxVarsPerChannel", x, LOWS, HIGHS, **attrs)
        case("FakeQuantWithMinMaxVarsPerChannelGradient", gradient, x, LOWS, HIGHS, ulps=1, **attrs)
    case("FakeQuantWithMinMaxArgs", random((0, 2)))
    case("FakeQuantWithMinMaxArgs", x, min=1.0, max=1.0, fails=True)
    case("FakeQuantWithMinMaxVars", x, -1.0, 1.0, num_bits=17, fails=True)
    case("FakeQuantWithMinMaxVarsPerChannel", x, LOWS[:3], HIGHS[:3], fails=True)


def record_round_trips(x, gradient):
    for attrs in ({}, {"signed_input": False}, {"narrow_range": True}):
        for given in (False, True):
            own = attrs | {"range_given": given}
            case("QuantizeAndDequantizeV2", x, -2.0, 3.0, **own)
            case("QuantizeAndDequantizeV3", x, -2.0, 3.0, 4, **own)
            case("QuantizeAndDequantizeV3", x, LOWS, HIGHS, 5, axis=1, **own)
            case("QuantizeAndDequantizeV4", x, 0.5, 3.0, num_bits=5, **own)
    for mode in ("HALF_UP", "HALF_TO_EVEN"):
        ties = np.float32([-2.5, -1.5, -0.5, 0.5, 1.5, 2.5])
        case("QuantizeAndDequantizeV2", ties, -128.0, 127.0, range_given=True, round_mode=mode)
    case("QuantizeAndDequantizeV4", x, LOWS[:3], HIGHS[:3], axis=0)
    case("QuantizeAndDequantizeV4", random(70, np.float64), np.float64(0), np.float64(0))
    case("QuantizeAndDequantizeV4", np.zeros(3, np.float32), 0.0, 0.0)
    case("QuantizeAndDequantizeV4", x, 1.0, 0.0, range_given=True, fails=True)
    case("QuantizeAndDequantizeV4", x, LOWS, HIGHS, axis=2, fails=True)
    case("QuantizeAndDequantizeV3", x, -1.0, 1.0, 0, fails=True)
    case("QuantizeAndDequantizeV4Grad", gradient, x, -1.0, 2.0)
    case("QuantizeAndDequantizeV4Grad", gradient, x, LOWS, HIGHS, axis=1)


def record_conversions(x):
    """These avoid the cases in which TensorFlow gives other levels with oneDNN, or overflows."""
    for dtype in QUANTIZED:
        for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED"):
            for low, high in ((-4.0, 3.96875), (0.5, 4.0 if dtype is tf.qint32 else 3.25)):
                case("QuantizeV2", x, low, high, T=dtype, mode=mode)
                levels = tf.quantization.quantize(x, low, high, dtype, mode).output
                if dtype is not tf.qint32 or mode != "SCALED":  # which oneDNN lacks
                    case("Dequantize", levels, low, high, mode=mode, ulps=4)
    for dtype in QUANTIZED[:2]:
        for attrs in ({}, {"mode": "SCALED", "narrow_range": True}):
            case("QuantizeV2", x, LOWS, HIGHS + 1, T=dtype, axis=1, **attrs)
            levels = tf.quantization.quantize(x, -4, 4, dtype).output
            case("Dequantize", levels, LOWS, HIGHS, axis=1, ulps=4, **attrs)
    case("Dequantize", levels, -1.0, 1.0, dtype=tf.bfloat16, ulps=1)
    case("Dequantize", levels, LOWS[:2], HIGHS[:2], axis=1, fails=True)
    for mode in ("HALF_AWAY_FROM_ZERO", "HALF_TO_EVEN"):
        ties = np.float32([-2.5, -1.5, 0.5, 2.5])
        case("QuantizeV2", ties, -32768.0, 32767.0, T=tf.qint16, mode="SCALED", round_mode=mode)
    case("QuantizeV2", x, 0.0, 0.0, T=tf.quint8, ensure_minimum_range=0.5)
    case("QuantizeV2", x, 1.0, 0.0, T=tf.quint8, fails=True)


def record():
    x, gradient = random((3, 4)), random((3, 4))
    record_fake_quant(x, gradient)
    record_round_trips(x, gradient)
    record_conversions(x)
