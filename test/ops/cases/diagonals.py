"""The ops that make, take and replace diagonals."""

import numpy as np
from recording import case, random

ALIGNMENTS = ["LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"]
PADDING = np.float32(9)


def bands(version, shape, low, high, **attrs):
    *batch, rows, columns = shape
    length = min(rows + min(high, 0), columns - max(low, 0))
    packed = random((*batch, *([high - low + 1] if high > low else []), length))
    k = [low, high] if high > low else low
    case("MatrixDiagPart" + version, random(shape), k, PADDING, **attrs)
    case("MatrixSetDiag" + version, random(shape), packed, k, **attrs)
    case("MatrixDiag" + version, packed, k, rows, columns, PADDING, **attrs)
    case("MatrixDiag" + version, packed, k, -1, -1, PADDING, **attrs)


def record():
    for dtype in (np.float16, np.int64, np.complex64):
        case("Diag", random(3, dtype))
        case("DiagPart", random((3, 3), dtype))
    for dtype in (np.float32, np.bool_, np.int8, np.complex128):
        case("MatrixDiag", random((2, 2), dtype))
        case("MatrixDiagPart", random((2, 2, 3), dtype))
        case("MatrixSetDiag", random((2, 3, 2), dtype), random((2, 2), dtype))
    case("Diag", random((2, 2)))
    case("Diag", random(0))
    case("DiagPart", random((2, 1, 2, 1)))
    case("Diag", random(()), fails=True)
    case("DiagPart", random(()))
    for shape in ((2,), (2, 3)):
        case("DiagPart", random(shape), fails=True)
    for align in ALIGNMENTS:
        bands("V3", (3, 4), -2, 2, align=align)
    for shape, low, high in (((2, 3, 3), -1, 1), ((4, 2), -3, -1), ((2, 4), 1, 3), ((3, 3), 1, 1)):
        bands("V2", shape, low, high)
        bands("V3", shape, low, high)
    bands("V3", (0, 2, 2), -1, 1)
    bands("V3", (2, 0, 3), 0, 0)
    case("MatrixDiagV3", random(2), -1, -1, 2, PADDING)
    case("MatrixDiagV3", random(2), 0, 3, 3, PADDING, fails=True)
    case("MatrixDiagV3", random((2, 2)), [-1, 1], -1, -1, PADDING, fails=True)
    for k in (2, -2, [1, 0], [0, 1, 1]):
        case("MatrixDiagPartV3", random((2, 2)), k, PADDING, fails=True)
    case("MatrixDiagPartV3", random(2), 0, PADDING, fails=True)
    case("MatrixSetDiagV3", random((2, 2)), random(2), 1, fails=True)
