"""Handing a pipeline to Keras.

Keras reads a generator only once and a PyDataset only by index. What it can start again and read to
an unknown end is a tf.data.Dataset or a DataLoader, so it gets one of those.
"""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from .._errors import UnimplementedError
from ._elements import Elements


def to_keras(elements: Elements, spread: Callable[[Elements], Any] = lambda same: same) -> Any:
    """`spread` gives what is to be read in the place of a pipeline."""
    if find_spec("tensorflow"):
        from ._tensorflow.to_tf import to_tf

        return to_tf(elements, spread)
    if find_spec("torch"):
        from ._torch import whole_loader

        return whole_loader(spread(elements))
    raise UnimplementedError(
        "to_keras needs TensorFlow or PyTorch to be installed, whichever backend Keras uses"
    )
