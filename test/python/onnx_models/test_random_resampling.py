"""Random resizes, samplers and suppressions against ONNX Runtime."""

import numpy as np
import pytest

from random_models import F32, assert_family


def old_resize(c):
    c.opset = c.pick(7, 9, 10)
    factors = (1.0, 1.5, 2.0, 3.0) + ((0.5, 0.75) if c.opset == 10 else ())
    x, mode = c.data([2, 2, *c.ints(2, 2, 6)]), c.pick("nearest", "linear")
    scales = [1.0, 1.0, c.pick(*factors), c.pick(*factors)]
    if c.opset == 7:
        c.out("Upsample", x, scales=scales, mode=mode)
    else:
        c.out("Resize" if c.opset == 10 else "Upsample", x, c.param(scales, F32), mode=mode)


def resize(c):
    c.since(11)
    mode = c.pick("nearest", "linear", "cubic")
    shape = c.ints(2, 1, 2) + c.ints(2 if mode == "cubic" else c.int(1, 3), 2, 6)
    rank = len(shape)
    transform = c.pick(
        *("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize"),
        "half_pixel_symmetric" if c.opset >= 19 else None,
        "tf_half_pixel_for_nn" if c.opset == 11 and mode == "nearest" else None,
    )
    attrs = {"mode": mode, "coordinate_transformation_mode": transform}
    if mode == "nearest":
        attrs["nearest_mode"] = c.pick(None, "round_prefer_ceil", "floor", "ceil")
    else:
        attrs["antialias"] = c.maybe(c.int(0, 1), 18)
    if mode == "cubic":
        attrs |= {"cubic_coeff_a": c.maybe(-0.5), "exclude_outside": c.maybe(1)}
    listed = c.maybe((c.rng.permutation(rank - 2) + 2).tolist(), 18)
    axes = listed or range(rank)
    attrs["axes"] = listed and [c.signed(axis, rank) for axis in listed]
    roi = scales = c.constant([], F32) if c.opset == 11 else None
    if transform == "tf_crop_and_resize":
        starts = [c.rng.uniform(-0.2, 0.4) if axis > 1 else 0 for axis in axes]
        roi = c.param(starts + [c.rng.uniform(0.6, 1.2) if axis > 1 else 1 for axis in axes], F32)
        attrs["extrapolation_value"] = c.maybe(7.0)
    if c.chance():
        sizes = c.param([c.int(1, 9) if axis > 1 else shape[axis] for axis in axes])
        if listed:
            attrs["keep_aspect_ratio_policy"] = c.pick(None, "not_larger", "not_smaller")
    else:
        factors = [c.pick(0.5, 0.6, 0.75, 1, 1.25, 1.7, 2, 3) if axis > 1 else 1 for axis in axes]
        scales, sizes = c.param(factors, F32), None
    dtype = c.pick(F32, np.uint8, np.int32) if mode == "nearest" else c.pick(F32, F32, np.float16)
    if dtype == np.float16:
        c.tolerances = {"rtol": 2e-2, "atol": 2e-2}
    c.out("Resize", c.data(shape, dtype), roi, scales, sizes, **attrs)


def grid_sample(c):
    is_new = c.since(16) >= 20
    axes = c.int(2, 3) if is_new else 2
    mode = c.pick("nearest", "linear", "cubic" if axes == 2 else "linear")
    x = c.data([2, c.int(1, 3), *c.ints(axes, 1, 5)])
    grid = c.weights(c.values([2, *c.ints(axes, 1, 3), axes]))
    attrs = {"padding_mode": c.pick(None, "border", "reflection"), "align_corners": c.maybe(1)}
    c.out("GridSample", x, grid, mode=mode if is_new or mode == "nearest" else "bi" + mode, **attrs)


def roi_align(c):
    c.since(10)
    count = c.int(0, 3)
    corners = c.rng.uniform(-2, 5, (count, 2))
    rois = np.hstack([corners, corners + c.rng.uniform(0, 5, (count, 2))]).astype(F32)
    c.out(
        "RoiAlign",
        c.data([2, c.int(1, 3), *c.ints(2, 1, 6)]),
        c.weights(rois),
        c.param(c.ints(count, 0, 1)),
        mode=c.maybe("max"),
        output_height=c.maybe(c.int(1, 3)),
        output_width=c.maybe(c.int(1, 3)),
        sampling_ratio=c.maybe(c.int(1, 3)),
        spatial_scale=c.maybe(0.5),
        coordinate_transformation_mode=c.maybe("output_half_pixel", 16),
    )


def suppression(c):
    c.since(10)
    batch, classes, count = c.int(1, 2), c.int(1, 3), c.int(0, 8)
    boxes = c.given(c.rng.uniform(0, 2, (batch, count, 4)).astype(F32))
    scores = c.given(c.values([batch, classes, count]).round(c.pick(0, 3)))
    limits = c.param([c.int(0, 6)]), c.param(c.maybe([0.2]), F32), c.param(c.maybe([0]), F32)
    c.out("NonMaxSuppression", boxes, scores, *limits, center_point_box=c.maybe(1))


FAMILIES = [old_resize, resize, grid_sample, roi_align, suppression]


@pytest.mark.parametrize("family", FAMILIES)
def test_agrees_with_onnx_runtime(family):
    assert_family(family)
