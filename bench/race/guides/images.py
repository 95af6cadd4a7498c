"""Pipelines that decode and augment images."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from .registry import Build, guide

_CLASSES = ("daisy", "rose", "tulip")
_MEAN = (123.68, 116.78, 103.94)
_DEVIATION = (58.39, 57.12, 57.38)


def _photo(rng: np.random.Generator, height: int, width: int) -> Any:
    """Detail at every scale, so that it compresses about as a photograph does."""
    image = np.full((height, width, 3), 128, np.float32)
    for cell, strength in ((96, 45), (24, 25), (6, 16), (2, 12)):
        grid = (height // cell + 2, width // cell + 2)
        noise = rng.normal(size=(*grid, 1)) + 0.4 * rng.normal(size=(*grid, 3))
        image += strength * tf.image.resize(noise, (height, width)).numpy()
    return np.clip(image, 0, 255).astype(np.uint8)


def _jpegs(count: int) -> list[bytes]:
    """Of ImageNet's usual size, a quarter of them upright. They take about 70 KB each."""
    rng = np.random.default_rng(0)
    scene = _photo(rng, 800, 800)
    files = []
    for i in range(count):
        height, width = (500, 375) if i % 4 == 3 else (375, 500)
        top, left = rng.integers(0, 300, 2)
        view = scene[top : top + height, left : left + width]
        files.append(tf.io.encode_jpeg(view, quality=90).numpy())
    return files


def _write_records(folder: Path, count: int) -> str:
    path = str(folder / "images.tfrecord")
    jpegs = _jpegs(48)
    with tf.io.TFRecordWriter(path) as writer:
        for i in range(count):
            example = tf.train.Example()
            example.features.feature["image/encoded"].bytes_list.value.append(jpegs[i % 48])
            example.features.feature["image/class/label"].int64_list.value.append(i % 1000)
            writer.write(example.SerializeToString())
    return path


def _write_class_folders(folder: Path, count: int) -> None:
    jpegs = _jpegs(48)
    for i in range(count):
        (folder / _CLASSES[i % 3]).mkdir(exist_ok=True)
        (folder / _CLASSES[i % 3] / f"{i}.jpg").write_bytes(jpegs[i % 48])


def _parse_record(record: Any) -> tuple[Any, Any]:
    spec = {
        "image/encoded": tf.io.FixedLenFeature([], tf.string),
        "image/class/label": tf.io.FixedLenFeature([], tf.int64),
    }
    features = tf.io.parse_single_example(record, spec)
    return features["image/encoded"], features["image/class/label"]


def _inception_box(shape: Any) -> tuple[Any, Any]:
    begin, size, _ = tf.image.sample_distorted_bounding_box(
        shape,
        tf.zeros([0, 0, 4]),
        area_range=(0.08, 1.0),
        max_attempts=10,
        seed=1,
        use_image_if_no_bounding_boxes=True,
    )
    return begin, size


def _record_batches(path: str, prepare: Any) -> Build:
    return lambda calls: (
        tf.data.TFRecordDataset(path)
        .shuffle(64)
        .map(prepare, num_parallel_calls=calls)
        .batch(16)
        .prefetch(tf.data.AUTOTUNE)
    )


@guide("ImageNet training")
def _imagenet_training(folder: Path) -> Build:
    def prepare(record: Any) -> tuple[Any, Any]:
        encoded, label = _parse_record(record)
        image = tf.io.decode_jpeg(encoded, channels=3)
        image = tf.slice(image, *_inception_box(tf.shape(image)))
        image = tf.image.random_flip_left_right(tf.image.resize(image, (224, 224)))
        return (image - _MEAN) / _DEVIATION, label

    return _record_batches(_write_records(folder, 384), prepare)


@guide("ImageNet training, by decode_and_crop_jpeg")
def _imagenet_decode_and_crop(folder: Path) -> Build:
    def prepare(record: Any) -> tuple[Any, Any]:
        encoded, label = _parse_record(record)
        begin, size = _inception_box(tf.image.extract_jpeg_shape(encoded))
        window = tf.stack([begin[0], begin[1], size[0], size[1]])
        image = tf.image.decode_and_crop_jpeg(encoded, window, channels=3)
        image = tf.image.resize(tf.image.random_flip_left_right(image), (224, 224))
        return image - _MEAN, label

    return _record_batches(_write_records(folder, 384), prepare)


@guide("ImageNet evaluation")
def _imagenet_evaluation(folder: Path) -> Build:
    def prepare(record: Any) -> tuple[Any, Any]:
        encoded, label = _parse_record(record)
        image = tf.image.convert_image_dtype(tf.io.decode_jpeg(encoded, channels=3), tf.float32)
        image = tf.image.resize(tf.image.central_crop(image, 0.875), (224, 224), "bicubic")
        return image * 2 - 1, label

    return _record_batches(_write_records(folder, 384), prepare)


@guide("JPEG files, augmented", tolerance=1e-4)
def _flower_files(folder: Path) -> Build:
    _write_class_folders(folder, 384)
    paths = sorted(map(str, folder.glob("*/*.jpg")))
    labels = [_CLASSES.index(Path(path).parent.name) for path in paths]

    def prepare(path: Any, label: Any) -> tuple[Any, Any]:
        image = tf.io.decode_jpeg(tf.io.read_file(path), channels=3)
        image = tf.image.resize(tf.image.convert_image_dtype(image, tf.float32), (256, 256))
        image = tf.image.random_flip_left_right(tf.image.random_crop(image, (224, 224, 3)))
        image = tf.image.random_saturation(tf.image.random_brightness(image, 0.1), 0.6, 1.4)
        image = tf.image.random_contrast(tf.image.random_hue(image, 0.1), 0.6, 1.4)
        return tf.clip_by_value(image, 0, 1), tf.one_hot(label, len(_CLASSES))

    return lambda calls: (
        tf.data.Dataset.from_tensor_slices((paths, labels))
        .shuffle(len(paths))
        .map(prepare, num_parallel_calls=calls)
        .batch(16)
        .prefetch(tf.data.AUTOTUNE)
    )


@guide("image_dataset_from_directory")
def _image_directory(folder: Path) -> Build:
    _write_class_folders(folder, 384)

    def build(calls: int | None) -> Any:
        rescale = tf.keras.layers.Rescaling(1 / 255)
        images = tf.keras.utils.image_dataset_from_directory(
            folder, image_size=(180, 180), batch_size=16, seed=123, verbose=False
        )
        return images.map(lambda x, y: (rescale(x), y), num_parallel_calls=calls)

    return build


@guide("Keras's random layers", tolerance=1e-3)
def _keras_augmentation(_: Path) -> Build:
    scene = _photo(np.random.default_rng(0), 768, 768)
    images = scene.reshape(8, 96, 8, 96, 3).swapaxes(1, 2).reshape(64, 96, 96, 3)

    def build(calls: int | None) -> Any:
        layers = tf.keras.layers
        augment = tf.keras.Sequential(
            [
                layers.Rescaling(1 / 255),
                layers.RandomFlip("horizontal"),
                layers.RandomRotation(0.1),
                layers.RandomZoom(0.2),
            ]
        )
        return (
            tf.data.Dataset.from_tensor_slices((images, np.arange(64)))
            .repeat(8)
            .batch(16)
            .map(lambda x, y: (augment(x, training=True), y), num_parallel_calls=calls)
            .prefetch(tf.data.AUTOTUNE)
        )

    return build


@guide("CIFAR augmentation", tolerance=1e-4)
def _cifar_augmentation(_: Path) -> Build:
    scene = _photo(np.random.default_rng(0), 1024, 1024)
    images = scene.reshape(32, 32, 32, 32, 3).swapaxes(1, 2).reshape(1024, 32, 32, 3)

    def augment(image: Any, label: Any) -> tuple[Any, Any]:
        image = tf.image.resize_with_crop_or_pad(image, 40, 40)
        image = tf.image.random_flip_left_right(tf.image.random_crop(image, (32, 32, 3)))
        return tf.image.per_image_standardization(image), label

    return lambda calls: (
        tf.data.Dataset.from_tensor_slices((images, np.arange(1024) % 10))
        .shuffle(1024)
        .repeat(4)
        .map(augment, num_parallel_calls=calls)
        .batch(128)
        .prefetch(tf.data.AUTOTUNE)
    )


@guide("images with masks")
def _segmentation_masks(folder: Path) -> Build:
    rng = np.random.default_rng(0)
    for i, jpeg in enumerate(_jpegs(16)):
        size = tf.image.extract_jpeg_shape(jpeg)[:2]
        mask = tf.cast(tf.image.resize(rng.uniform(1, 4, (6, 6, 1)), size), tf.uint8)
        (folder / f"{i}.jpg").write_bytes(jpeg)
        (folder / f"{i}.png").write_bytes(tf.io.encode_png(mask).numpy())

    def load(index: Any, path: Any) -> tuple[Any, Any]:
        image = tf.io.decode_jpeg(tf.io.read_file(path), channels=3)
        mask = tf.io.decode_png(tf.io.read_file(tf.strings.regex_replace(path, "jpg$", "png")), 1)
        image = tf.image.resize(image, (128, 128), antialias=True) / 255
        mask = tf.image.resize(mask, (128, 128), "nearest") - 1
        flip = tf.image.stateless_random_flip_left_right
        return flip(image, (index, 1)), flip(mask, (index, 1))

    return lambda calls: (
        tf.data.Dataset.list_files(str(folder / "*.jpg"), shuffle=False)
        .repeat(24)
        .enumerate()
        .map(load, num_parallel_calls=calls)
        .batch(16)
        .prefetch(tf.data.AUTOTUNE)
    )
