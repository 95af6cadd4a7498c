"""tf.data pipelines: built here, or taken from TensorFlow."""

from ._cardinality import INFINITE_CARDINALITY, UNKNOWN_CARDINALITY
from ._dataset import AUTOTUNE, Dataset
from ._elements import Elements, from_graph
from ._files import CsvDataset, FixedLengthRecordDataset, TextLineDataset, TFRecordDataset
from ._functions import cond, gather, range
from ._parsing import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    decode_csv,
    decode_raw,
    parse_example,
    parse_single_example,
    string_to_number,
)
from ._python_functions import numpy_function
from ._specs import RaggedTensorSpec, SparseTensorSpec
from ._tensorflow.from_tf import from_tf

__all__ = [
    "AUTOTUNE",
    "INFINITE_CARDINALITY",
    "UNKNOWN_CARDINALITY",
    "CsvDataset",
    "Dataset",
    "Elements",
    "FixedLenFeature",
    "FixedLenSequenceFeature",
    "FixedLengthRecordDataset",
    "RaggedTensorSpec",
    "SparseTensorSpec",
    "TFRecordDataset",
    "TextLineDataset",
    "cond",
    "decode_csv",
    "decode_raw",
    "from_graph",
    "from_tf",
    "gather",
    "numpy_function",
    "parse_example",
    "parse_single_example",
    "range",
    "string_to_number",
]
