"""The image passes, and seeded augmentation on threads, give what a plain run gives."""

import numpy as np
import pytest

import headrace as hr

HEIGHT, WIDTH = 53, 70


def encoded(op="EncodeJpeg", channels=3, **attrs):
    graph = hr.Graph()
    image = graph.placeholder("image", "uint8", [HEIGHT, WIDTH, channels])
    pixels = np.random.default_rng(0).integers(0, 256, image.shape, np.uint8)
    return np.asarray(hr.Session(graph).run(hr.op(op, image, **attrs), {image: pixels})).item()


def files():
    jpeg = encoded()
    middle = len(jpeg) // 2
    return [
        jpeg,
        encoded(chroma_downsampling=False),
        encoded(channels=1),
        encoded(progressive=True),
        encoded("EncodePng"),
        jpeg[:-200],
        jpeg[:-200] + b"\xff\xc0" + jpeg[-200:],
        jpeg[:middle] + bytes(50) + jpeg[middle + 70 :],
        jpeg[:middle] + b"\xff\xd9",
    ]


def outcome(action):
    try:
        result = np.asarray(action())
    except hr.Error:
        return "error"
    return result.shape, result.tobytes()


def as_floats(image):
    return hr.op("ExpandDims", hr.op("Cast", image, DstT="float32") * (1 / 255), 0)


@pytest.mark.parametrize("decoder", ["DecodeJpeg", "DecodeImage"])
@pytest.mark.parametrize("step", [None, 1, 2])
def test_a_crop_in_the_decoder_changes_nothing(decoder, step):
    graph = hr.Graph()
    file = graph.placeholder("file", "string", [])
    begin, size = (graph.placeholder(name, "int32", [4]) for name in ("begin", "size"))
    image = as_floats(hr.op(decoder, file, channels=3))
    if step:
        crop = hr.op("StridedSlice", image, begin, begin + size, np.int32([1, 1, step, 1]))
    else:
        crop = hr.op("Slice", image, begin, size)
    result = crop + hr.op("Cast", hr.op("Sum", hr.op("Shape", image), 0), DstT="float32")
    assert decoder not in hr.optimize(graph).op_counts
    sessions = [hr.Session(graph, passes=passes) for passes in ("none", "default")]
    rng = np.random.default_rng(1)
    for contents in files():
        for _ in range(60):
            corner = rng.integers(0, (HEIGHT, WIDTH))
            sides = rng.integers(0, (HEIGHT + 2, WIDTH + 2) - corner)  # at times too large
            feeds = {file: np.array(contents, object), begin: [0, *corner, 0], size: [1, *sides, 3]}
            plain, fast = (outcome(lambda s=s, f=feeds: s.run(result, f)) for s in sessions)
            assert plain == fast, (corner, sides)


@pytest.mark.parametrize("size", [(HEIGHT, WIDTH), (17, 9), (20, 31), (90, 100)])
def test_a_resize_of_bytes_changes_nothing(size):
    graph = hr.Graph()
    image = graph.placeholder("image", "uint8", [None, None, 3])
    result = hr.op("ResizeBilinear", as_floats(image), np.int32(size), half_pixel_centers=True)
    assert "Cast" not in hr.optimize(graph).op_counts
    feeds = {image: np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)}
    plain, fast = (hr.Session(graph, passes=p).run(result, feeds) for p in ("none", "default"))
    np.testing.assert_array_equal(plain, fast)


def augment(file):
    image = hr.op("DecodeJpeg", file, channels=3)
    boxes = np.float32([[[0, 0, 1, 1]]])
    begin, size, _ = hr.op("SampleDistortedBoundingBox", hr.op("Shape", image), boxes, seed=3)
    crop = as_floats(hr.op("Slice", image, begin, size))
    noise = hr.op("RandomUniform", hr.op("Rank", file) + np.int32([3]), dtype="float32", seed=4)
    return hr.op("ResizeBilinear", crop, np.int32([8, 8])) + noise


@pytest.mark.parametrize("passes", ["none", "default"])
@pytest.mark.parametrize("calls", [None, 5])
def test_seeded_crops_keep_their_numbers_past_damaged_files(passes, calls):
    source = hr.data.Dataset.from_tensor_slices(np.array(files() * 20, object))

    def outcomes(dataset, passes):
        elements = iter(dataset.elements(passes=passes))
        return [outcome(lambda: next(elements)) for _ in range(180)]

    wanted = outcomes(source.map(augment), "none")
    assert wanted.count("error") == 40
    assert outcomes(source.map(augment, num_parallel_calls=calls), passes) == wanted


def test_a_damaged_file_still_prevents_the_draw_that_follows_its_decoder():
    def crop(file):
        image = hr.op("DecodeJpeg", file, channels=3)
        shape = hr.op("Rank", file) + np.int32([3])
        begin = hr.op("RandomUniformInt", shape, 0, 9, seed=1) * np.int32([1, 1, 0])
        return hr.op("Slice", image, begin, np.int32([4, 4, 3]))

    crops = hr.data.Dataset.from_tensor_slices(np.array(files(), object)).map(crop).ignore_errors()
    np.testing.assert_array_equal(*(list(crops.elements(passes=p)) for p in ("none", "default")))
