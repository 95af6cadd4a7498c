"""The gamma family, the inverses of the error function, Bessel functions, and ops on bits."""

import numpy as np
from recording import INTS, SMALL_INTS, case, random, with_specials

BESSELS = ["I0", "I0e", "I1", "I1e", "J0", "J1", "K0", "K0e", "K1", "K1e", "Y0", "Y1"]


def record():
    for dtype in (np.float32, np.float64):

        def positive(shape, dtype=dtype):
            return random(shape, dtype, 0.125, 12)

        case("Digamma", with_specials(dtype), ulps=32)
        case("Erfinv", np.array([-1, -0.99, -0.25, 0, 1e-3, 0.5, 1, 2, np.nan], dtype), ulps=32)
        case("Ndtri", np.array([-1, 0, 1e-20, 0.25, 0.5, 0.99, 1, np.nan], dtype), ulps=16)
        for kind in BESSELS:
            case("Bessel" + kind, positive(5), ulps=32)
        for op in ("Igamma", "Igammac", "IgammaGradA", "RandomGammaGrad"):
            case(op, positive((3, 1)), positive(4), ulps=128)
            case(op, *np.array([[0, 1, -1, 1, np.nan], [1, 0, 1, -1, 1]], dtype), ulps=4)
        case("Igamma", dtype(2), dtype(np.inf))
        case("Zeta", positive((3, 1)) + 1, positive(3), ulps=32)
        x, q = [2, 2, 3, 1, 0.5, 2.5, 2, 3, 2], [0, -1, -1, 1, 1, -0.5, -2.25, -2.25, np.inf]
        case("Zeta", np.array(x, dtype), np.array(q, dtype), ulps=32)
        orders = np.array([[0], [1], [2], [5], [0.5], [-1]], dtype)
        case("Polygamma", orders, np.array([0.5, 3, -2.25], dtype), ulps=64)
        case("Betainc", positive(8), positive(8), random(8, dtype, 0, 1.25), ulps=256)
        case("Betainc", dtype(2), positive(3), dtype(0.25), ulps=256)
        case("NextAfter", with_specials(dtype)[:11], np.array([[-np.inf], [0], [7]], dtype))
    case("Digamma", random(5, np.float16, 1, 9), ulps=2)
    case("Igamma", random(2), random(3), fails=True)
    case("Zeta", random((0, 2)), random(2))
    for dtype in (*INTS, *SMALL_INTS):
        case("PopulationCount", random(5, dtype))
