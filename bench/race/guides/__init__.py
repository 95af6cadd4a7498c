"""Pipelines as TensorFlow's guides and the usual training scripts write them.

The tests hold each to tf.data's elements, and the race times it.
"""

from . import audio, images, records, stages, text  # noqa: F401
from .registry import GUIDES, Guide

__all__ = ["GUIDES", "Guide"]
