"""Determinants."""

import numpy as np
from recording import case, random


def record():
    for dtype in (np.float32, np.float64):
        case("MatrixDeterminant", random((2, 3, 3), dtype), ulps=64)
    case("MatrixDeterminant", random((0, 2, 2)))
    case("MatrixDeterminant", random((2, 0, 0)))
    case("MatrixDeterminant", random((2, 3)), fails=True)
