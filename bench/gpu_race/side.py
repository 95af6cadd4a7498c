"""What the race needs of a runtime."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .rows import Arrays

OURS = "Headrace"


@dataclass
class Side:
    #: One run from inputs on the device to new outputs there. It returns when they are written.
    step: Callable[[], Any]
    to_numpy: Callable[[Any], Any]

    def results(self) -> Arrays:
        return [self.to_numpy(output) for output in self.step()]
