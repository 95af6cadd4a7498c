"""Two classifiers of images, in the forms of ResNet-18 and MobileNetV2."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .layers import Forward, Layer, Model, Seeded


@dataclass(frozen=True)
class Classifier:
    side: int
    stem: int  # its channels
    stages: tuple[tuple[int, int, int], ...]  # the channels, blocks and first stride of each
    classes: int

    def blocks(self) -> list[tuple[int, int, int]]:
        """The inputs, outputs and stride of each."""
        blocks, inputs = [], self.stem
        for outputs, count, stride in self.stages:
            blocks += [(inputs, outputs, stride), *[(outputs, outputs, 1)] * (count - 1)]
            inputs = outputs
        return blocks


RESNET18 = Classifier(224, 64, ((64, 2, 1), (128, 2, 2), (256, 2, 2), (512, 2, 2)), 1000)
MOBILENET_V2 = Classifier(
    224,
    32,
    ((16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)),
    1000,
)
TINY = Classifier(16, 4, ((4, 1, 1), (8, 1, 2)), 10)


def _residual_block(new: Seeded, inputs: int, outputs: int, stride: int) -> Layer:
    first = new.normed_convolution(3, inputs, outputs, stride)
    second = new.normed_convolution(3, outputs, outputs)
    shortcut = new.normed_convolution(1, inputs, outputs, stride) if stride > 1 else lambda x: x
    lib = new.layers
    return lambda x: lib.relu(second(lib.relu(first(x))) + shortcut(x))


def _resnet(size: Classifier, new: Seeded) -> Forward:
    lib = new.layers
    stem = new.normed_convolution(7, 3, size.stem, 2)
    blocks = [_residual_block(new, *block) for block in size.blocks()]
    classify = new.dense(size.stages[-1][0], size.classes)

    def forward(x: Any) -> list[Any]:
        x = lib.max_pool(lib.relu(stem(lib.images(x))))
        for block in blocks:
            x = block(x)
        return [classify(lib.mean_pool(x))]

    return forward


def _inverted_block(new: Seeded, inputs: int, outputs: int, stride: int, growth: int) -> Layer:
    lib, wide = new.layers, growth * inputs
    widen = new.normed_convolution(1, inputs, wide) if growth > 1 else None
    depthwise = new.normed_convolution(3, wide, wide, stride, is_depthwise=True)
    narrow = new.normed_convolution(1, wide, outputs)

    def block(x: Any) -> Any:
        y = x if widen is None else lib.relu6(widen(x))
        y = narrow(lib.relu6(depthwise(y)))
        return x + y if (inputs, stride) == (outputs, 1) else y

    return block


def _mobilenet(size: Classifier, new: Seeded) -> Forward:
    lib, channels = new.layers, size.stages[-1][0]
    stem = new.normed_convolution(3, 3, size.stem, 2)
    blocks = [
        _inverted_block(new, *block, growth=6 if index else 1)
        for index, block in enumerate(size.blocks())
    ]
    top = new.normed_convolution(1, channels, 4 * channels)
    classify = new.dense(4 * channels, size.classes)

    def forward(x: Any) -> list[Any]:
        x = lib.relu6(stem(lib.images(x)))
        for block in blocks:
            x = block(x)
        return [classify(lib.mean_pool(lib.relu6(top(x))))]

    return forward


def _pictures(size: Classifier, batch: int) -> list[NDArray[Any]]:
    """Each has a tint of its own, or all would give nearly the same results."""
    random = np.random.default_rng(2)
    tints = random.standard_normal((batch, 1, 1, 3), np.float32)
    return [tints + random.standard_normal((batch, size.side, size.side, 3), np.float32)]


def resnet(is_tiny: bool = False) -> Model:
    name, size = ("tiny ResNet", TINY) if is_tiny else ("ResNet-18", RESNET18)
    return Model(name, partial(_resnet, size), partial(_pictures, size))


def mobilenet(is_tiny: bool = False) -> Model:
    name, size = ("tiny MobileNet", TINY) if is_tiny else ("MobileNetV2", MOBILENET_V2)
    return Model(name, partial(_mobilenet, size), partial(_pictures, size))
