"""Resizes with filters, colours, projective transforms, random crops and patches."""

import numpy as np
import tensorflow as tf
from recording import case, random

WINDOWS = ("lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle")
WINDOWS += ("keyscubic", "mitchellcubic")


def resize_cases():
    grids = ({}, {"align_corners": True}, {"half_pixel_centers": True})
    for op, own_grids in (("ResizeBicubic", grids), ("ResizeArea", grids[:2])):
        for grid in own_grids:
            for shape, size in (
                ((2, 3, 4, 3), [5, 3]),
                ((1, 7, 2, 1), [3, 7]),
                ((1, 1, 3, 5), [1, 1]),
            ):
                case(op, random(shape), size, ulps=2, **grid)
        for dtype in (np.int64, np.float16, np.float64):
            case(op, random((1, 2, 3, 2), dtype), [4, 2], ulps=2)
        case(op, random((1, 3, 25, 3), np.uint8), [2, 6], ulps=2)
        case(op, random((0, 2, 2, 1)), [3, 3])
        case(op, random((1, 2, 2, 1)), [0, 2], fails=True)
        case(op, random((1, 2, 2, 0)), [2, 2], fails=True)
    # Enough rows to be sampled a vector at a time, up to where its window is too short.
    for dtype in (np.uint8, np.float32):
        for shape, width in (((1, 2, 23, 3), 7), ((1, 2, 40, 3), 6), ((1, 2, 9, 1), 19)):
            case("ResizeBilinear", random(shape, dtype), [16, width], half_pixel_centers=True)
    op = "ScaleAndTranslate"
    image = random((1, 7, 3, 2))
    for window in WINDOWS:
        for antialias in (True, False):
            attrs = {"kernel_type": window, "antialias": antialias, "ulps": 16}
            case(op, image, [3, 5], [0.4, 1.5], [0.25, -1.0], **attrs)
    case(op, image, [2, 2], [0.0, 1.0], [0.0, 0.0], fails=True)
    case(op, image, [2, 2], [1.0, 1.0], [0.0], fails=True)
    case(op, image, [2, 2], [1.0, 1.0], [0.0, 0.0], kernel_type="cone", fails=True)


def color_cases():
    # Every order of the channels, with ties.
    levels = np.float32([0, 0.375, 0.9])
    image = np.stack(np.meshgrid(levels, levels, levels), -1).reshape(1, 3, 9, 3)
    for delta in (0.0, 0.3, -0.7, 1.0):
        case("AdjustHue", image, delta)
    for scale in (0.0, 0.6, 3.0):
        case("AdjustSaturation", image, scale)
    for op in ("AdjustHue", "AdjustSaturation"):
        case(op, random((2, 2, 3)), 0.25, ulps=4)
        case(op, random((0, 2, 3)), 0.25)
        case(op, random((2, 2, 4)), 0.25, fails=True)
        case(op, random((2, 3)), 0.25, fails=True)
        case(op, image, [0.25], fails=True)
    for shape in ((3, 4, 3), (2, 2, 3, 1), (9, 9, 2), (0, 2, 3)):
        case("AdjustContrastv2", random(shape), 1.5, ulps=4)
    case("AdjustContrastv2", random((2, 3)), 1.5, fails=True)
    for op in ("RGBToHSV", "HSVToRGB"):
        for dtype in (np.float32, np.float64, np.float16):
            case(op, image.astype(dtype), ulps=4)
        case(op, levels)
    op = "HistogramFixedWidth"
    case(op, random((5, 6)), [-2.0, 3.0], 7)
    case(op, random(40, np.int32), [0, 255], 16, dtype=tf.int64)
    case(op, levels, [1.0, 1.0], 2, fails=True)
    case(op, levels, [0.0, 1.0], 0, fails=True)


def projective_cases():
    op = "ImageProjectiveTransformV3"
    # A turn and a zoom that go far outside, and a perspective with a point at infinity.
    transforms = np.float32(
        [[1.7, -2.1, 0.5, 1.3, 0.9, -6.5, 0, 0], [1, 0.2, 0, 0, 1, 0.5, -0.5, 0]]
    )
    for interpolation in ("NEAREST", "BILINEAR"):
        for mode in ("CONSTANT", "NEAREST", "REFLECT", "WRAP"):
            attrs = {"interpolation": interpolation, "fill_mode": mode}
            case(op, random((2, 4, 5, 3)), transforms, [4, 6], 9.0, ulps=2, **attrs)
        for dtype, channels in ((np.uint8, 3), (np.int64, 1), (np.float16, 5)):
            images = random((2, 3, 3, channels), dtype)
            case(op, images, transforms[1:], [3, 2], 2.5, interpolation=interpolation)
    image = random((1, 1, 3, 1))
    attrs = {"interpolation": "BILINEAR"}
    case("ImageProjectiveTransformV2", image, transforms[:1], [2, 35], fill_mode="REFLECT", **attrs)
    case(op, image, transforms, [2, 2], 0.0, fails=True, **attrs)
    case(op, image, transforms[:1], [0, 2], 0.0, fails=True, **attrs)


def box_cases():
    op = "StatelessSampleDistortedBoundingBox"
    boxes = np.float32([[[0.1, 0.2, 0.5, 0.9], [0.6, 0.6, 0.7, 0.7]]])
    no_boxes = np.zeros((1, 0, 4), np.float32)
    for seed in range(6):
        case(op, [375, 500, 3], boxes, 0.8, [seed, 1])
        attrs = {"area_range": [0.5, 0.9], "aspect_ratio_range": [0.5, 3.0], "max_attempts": 2}
        size = np.int64([31, 9, 1])
        case(op, size, no_boxes, 0.0, [2, seed], use_image_if_no_bounding_boxes=True, **attrs)
    case(op, [8, 8, 3], no_boxes, 0.1, [1, 2], fails=True)
    case(op, [8, 8, 3], 2 * boxes, 0.1, [1, 2], fails=True)
    case(op, [8, 8, 3], boxes, -0.1, [1, 2], fails=True)
    case(op, [8, -8, 3], boxes, 0.1, [1, 2], fails=True)
    case(op, [8, 8, 3], boxes, 0.1, [1, 2], area_range=[0.5, 1.5], fails=True)


def patch_cases():
    op = "ExtractImagePatches"
    for padding in ("SAME", "VALID"):
        for size, stride, rate in (((2, 3), (2, 2), (1, 1)), ((2, 2), (3, 1), (2, 3))):
            lists = {"ksizes": size, "strides": stride, "rates": rate}
            attrs = {name: [1, *pair, 1] for name, pair in lists.items()}
            case(op, random((2, 4, 5, 2), np.uint8), padding=padding, **attrs)
    case(op, random((4, 5, 2)), padding="SAME", fails=True, **attrs)
    for shift, axis in ((1, 0), ([-4, 2, 1], [1, -1, 1]), ([3], [1])):
        case("Roll", random((2, 3, 4)), shift, axis)
    case("Roll", random((0, 3)), 1, 0)
    case("Roll", random(3), 1, 1, fails=True)
    case("Roll", random(3), [1, 1], [0], fails=True)


def matrix_cases():
    matrices = random((2, 3, 3)) + 6 * np.eye(3, dtype=np.float32)
    for adjoint in (False, True):
        case("MatrixInverse", matrices, adjoint=adjoint, ulps=16)
        case("MatrixSolve", matrices, random((2, 3, 2)), adjoint=adjoint, ulps=16)
    case("MatrixInverse", np.ones((2, 2)), fails=True)
    case("MatrixSolve", matrices, random((2, 2, 2)), fails=True)
    op = "MatrixDiagV3"
    case(op, random((2, 3)), 0, -1, -1, 0.0)
    case(op, random(2, np.int32), -1, 3, 4, 9)
    for align in ("LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"):
        case(op, random((2, 4, 3)), [-1, 2], -1, -1, 9.0, align=align)
    case(op, random(3), 0, 4, 4, 0.0, fails=True)


def cast_cases():
    # TensorFlow saturates in whole vectors, and wraps in what is left over.
    values = np.tile(np.float32([-300, -129, -1.5, 127.9, 200, 255.5, 256, 300]), 8)
    for dtype in (tf.uint8, tf.int8):
        case("Cast", values, DstT=dtype)
    for dtype in (tf.uint16, tf.int16):
        case("Cast", 256 * values, DstT=dtype)


def record():
    resize_cases()
    color_cases()
    projective_cases()
    box_cases()
    patch_cases()
    matrix_cases()
    cast_cases()
