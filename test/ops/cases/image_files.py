"""Decoders and encoders, on files that Pillow writes."""

import io

import numpy as np
import tensorflow as tf
from PIL import Image
from recording import case, rng


def picture(height, width, channels=3):
    return Image.fromarray(rng.integers(0, 256, (height, width, channels), np.uint8))


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def jpeg_cases():
    op = "DecodeJpeg"
    small = {"quality": 30, "optimize": True}
    image = picture(5, 19)
    jpeg = saved(image, "JPEG", **small)
    for attrs in (
        {},
        {"channels": 1},
        {"ratio": 2},
        {"ratio": 8},
        {"fancy_upscaling": False},
        {"dct_method": "INTEGER_ACCURATE"},
    ):
        case(op, jpeg, open_shape=True, **attrs)
    cmyk = saved(image.convert("CMYK"), "JPEG", **small)
    for file in (cmyk, saved(image.convert("L"), "JPEG", progressive=True, **small)):
        case(op, file, channels=3, open_shape=True)
        case("ExtractJpegShape", file, output_type=tf.int64)
    # Long enough for our own Huffman decoder, with its longest codes.
    dense = saved(picture(17, 18), "JPEG", quality=100)
    case(op, dense, open_shape=True)
    case("DecodeAndCropJpeg", dense, [16, 15, 1, 3], channels=3)
    case("DecodeAndCropJpeg", jpeg, [1, 2, 3, 14], channels=3)
    case("DecodeAndCropJpeg", jpeg, [1, 2, 5, 14], fails=True)
    cut = saved(picture(24, 4).convert("L"), "JPEG", **small)[:-6]
    case(op, cut, try_recover_truncated=True, open_shape=True)
    case(op, cut, acceptable_fraction=0.3, open_shape=True)
    for file in (cut, jpeg[:40], b"", b"a text", [jpeg[:3]]):
        case(op, file, fails=True)
    case(op, cut, channels=4, fails=True)
    case("ExtractJpegShape", jpeg[:40], fails=True)
    case("DecodeImage", cut[:-2] + b"\xff\xd9", dtype=tf.float32, open_shape=True)
    case("DecodeBmp", cut, fails=True)


def png_cases():
    image = picture(2, 3, 4)
    palette = image.convert("RGB").quantize(4)
    deep = tf.io.encode_png(rng.integers(0, 65536, (2, 2, 3), np.uint16)).numpy()
    files = [saved(image.convert(mode), "PNG") for mode in ("RGBA", "LA", "1")]
    for file in (*files, saved(palette, "PNG", transparency=1, bits=2), deep):
        for channels in (0, 1, 3, 4):
            case("DecodePng", file, channels=channels, open_shape=True)
        case("DecodePng", file, dtype=tf.uint16, open_shape=True)
    case("DecodeImage", deep, dtype=tf.float32, open_shape=True)
    case("DecodeJpeg", files[0], channels=3, open_shape=True)
    case("DecodeGif", files[0], open_shape=True)
    for file in (deep[:-14], deep[:45] + b"?" + deep[46:]):
        case("DecodePng", file, fails=True)


def other_cases():
    frames = [picture(3, 2).quantize(4) for _ in range(2)]
    moving = saved(frames[0], "GIF", save_all=True, append_images=frames[1:], transparency=1)
    case("DecodeGif", moving, open_shape=True)
    case("DecodeImage", moving, expand_animations=False, open_shape=True)
    case("DecodeImage", moving, dtype=tf.uint16, open_shape=True)
    case("DecodePng", saved(frames[0], "GIF"), open_shape=True)
    case("DecodeJpeg", moving, fails=True)
    case("DecodeGif", moving[:20], fails=True)
    for channels in (3, 4):
        image = picture(2, 3, channels)
        bmp = saved(image, "BMP")
        for wanted in (0, 3, 4):
            case("DecodeBmp", bmp, channels=wanted, open_shape=True)
        webp = saved(image, "WEBP", lossless=channels == 4)
        case("DecodeWebP", webp, open_shape=True)
        case("DecodeImage", webp, expand_animations=False, open_shape=True)
    moving = saved(image, "WEBP", save_all=True, append_images=[picture(2, 3, 4)], lossless=True)
    case("DecodeImage", moving, open_shape=True)
    for file in (bmp[:-1], webp[:30]):
        case("DecodeImage", file, fails=True)
    case("DecodeJpeg", bmp, fails=True)


def encoder_cases():
    image = np.asarray(picture(3, 4))
    case("EncodeJpeg", image)
    attrs = {"progressive": True, "chroma_downsampling": False, "density_unit": "cm"}
    case("EncodeJpeg", image, quality=20, xmp_metadata="note", **attrs)
    case("EncodeJpeg", image[..., :1], optimize_size=True, format="grayscale")
    case("EncodeJpegVariableQuality", image, 60)
    case("EncodeJpegVariableQuality", image, 101, fails=True)
    case("EncodeJpeg", image[..., :2], fails=True)
    case("EncodePng", np.stack([image, image]), compression=0)
    case("EncodePng", image[..., :2].astype(np.uint16), compression=0)
    case("EncodePng", image[0], fails=True)


def record():
    jpeg_cases()
    png_cases()
    other_cases()
    encoder_cases()
