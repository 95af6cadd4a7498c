"""The gradients of resizes, crops, mirror padding and local response normalization."""

import numpy as np
import tensorflow as tf
from recording import BFLOAT16, case, random

GRIDS = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
WINDOWS = "lanczos1 lanczos3 lanczos5 gaussian box triangle keyscubic mitchellcubic"


def record_resizes():
    for source, result in [((3, 4), (7, 5)), ((6, 5), (2, 3)), ((1, 2), (3, 1))]:
        images, gradient = np.zeros((2, *source, 1), np.float32), random((2, *result, 1))
        for grid in GRIDS:
            case("ResizeBilinearGrad", gradient, images, ulps=16, **grid)
            case("ResizeBicubicGrad", gradient, images, ulps=32, **grid)
            case("ResizeNearestNeighborGrad", gradient, list(source), **grid)
    gradient = random((1, 4, 3, 3))
    for dtype in (np.float64, np.float16, BFLOAT16):
        case("ResizeBilinearGrad", gradient, np.zeros((1, 2, 3, 3), dtype), ulps=1)
    for dtype in (np.float64, np.float16, np.int32, np.uint8):
        case("ResizeNearestNeighborGrad", random((1, 4, 3, 2), dtype), [2, 2])
    case("ResizeBilinearGrad", random((0, 2, 2, 1)), random((0, 3, 3, 1)))
    case("ResizeBilinearGrad", random((2, 2, 1)), random((1, 3, 3, 1)), fails=True)
    case("ResizeNearestNeighborGrad", gradient, [0, 2], fails=True)
    for i, window in enumerate(WINDOWS.split()):
        operands = gradient, np.zeros((1, 3, 6, 3), np.float32), [1.5, 0.5], [0.25, -0.5]
        case("ScaleAndTranslateGrad", *operands, kernel_type=window, antialias=i % 2 == 0, ulps=32)


def record_crops():
    boxes = np.float32([[0, 0, 1, 1], [0.25, 0.5, 0.75, 1.25], [0.875, 0.75, 0.125, -0.25]])
    images = random((2, 4, 5, 2))
    size = list(images.shape)
    for crop in [(3, 4), (1, 1)]:
        gradient = random((3, *crop, 2))
        for method in ("bilinear", "nearest"):
            operands = gradient, boxes, [1, 0, 1], size
            case("CropAndResizeGradImage", *operands, T=tf.float32, method=method, ulps=16)
        case("CropAndResizeGradBoxes", gradient, images, boxes, [1, 0, 1], ulps=256)
    case("CropAndResizeGradBoxes", gradient, random(size, np.uint8), boxes, [1, 0, 1], ulps=256)
    case("CropAndResizeGradImage", gradient, boxes, [1, 2, 1], size, T=tf.float32, fails=True)
    case("CropAndResizeGradBoxes", gradient, images, boxes[:2], [1, 0], fails=True)


def record():
    record_resizes()
    record_crops()
    for mode in ("REFLECT", "SYMMETRIC"):
        case("MirrorPadGrad", random((6, 7)), [[1, 2], [2, 2]], mode=mode)
        case("MirrorPadGrad", random((2, 5, 3), np.int32), [[0, 0], [0, 2], [0, 0]], mode=mode)
        case("MirrorPadGrad", random(6, np.float16), np.int64([[1, 1]]), mode=mode)
    case("MirrorPadGrad", random(6, np.complex64), [[2, 2]], mode="SYMMETRIC")
    case("MirrorPadGrad", random(6), [[2, 2]], mode="REFLECT", fails=True)
    images = random((1, 2, 2, 6))
    for attrs in ({}, {"depth_radius": 1, "bias": 2.0, "alpha": 0.25, "beta": 0.75}):
        normalized = tf.raw_ops.LRN(input=images, **attrs)
        case("LRNGrad", random(images.shape), images, normalized, ulps=16, **attrs)
    case("LRNGrad", random((1, 2, 2, 5)), images, images, fails=True)
