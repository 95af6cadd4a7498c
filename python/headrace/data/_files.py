"""The sources that read files, with the names and arguments of tf.data's."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._arrays import dtype_name
from .._nodes import Value
from ._building import Type, Typed, add, int64, type_attrs
from ._dataset import Dataset
from ._parsing import column_defaults

_BUFFER_BYTES = 256 << 10
_RECORD = [Type("string", ())]


def _names(filenames: Any) -> Any:
    """Takes a path or several, or else a Value or a Dataset of them."""
    if isinstance(filenames, Value | Dataset):
        return filenames
    paths = [filenames] if isinstance(filenames, str | bytes | os.PathLike) else filenames
    return np.array([os.fsencode(path) for path in paths], object)


class _FileDataset(Dataset):
    def __init__(
        self, filenames: Any, read: Callable[[Any], Dataset], num_parallel_reads: int | None
    ) -> None:
        names = _names(filenames)
        if num_parallel_reads is None:
            dataset = names.flat_map(read) if isinstance(names, Dataset) else read(names)
        else:
            if not isinstance(names, Dataset):
                names = Dataset.from_tensor_slices(add("Reshape", [names, [-1]])[0])
            dataset = names.interleave(read, num_parallel_reads, 1, num_parallel_reads)
        super().__init__(dataset._handle, dataset._form, dataset._types, dataset._lineage)


def _compression(compression_type: str | None) -> Typed:
    return Typed(compression_type or "", "string")


def _buffer(buffer_size: int | None) -> Typed:
    return int64(_BUFFER_BYTES if buffer_size is None else buffer_size)


def _records(op: str, *settings: Any) -> Callable[[Any], Dataset]:
    return lambda names: Dataset(add(op, [names, *settings])[0], ..., _RECORD)


class TFRecordDataset(_FileDataset):
    """The records of TFRecord files, as bytes. Compression is None, "GZIP" or "ZLIB"."""

    def __init__(
        self,
        filenames: Any,
        compression_type: str | None = None,
        buffer_size: int | None = None,
        num_parallel_reads: int | None = None,
    ) -> None:
        read = _records("TFRecordDataset", _compression(compression_type), _buffer(buffer_size))
        super().__init__(filenames, read, num_parallel_reads)


class TextLineDataset(_FileDataset):
    """The lines of text files, as bytes, without their line ends."""

    def __init__(
        self,
        filenames: Any,
        compression_type: str | None = None,
        buffer_size: int | None = None,
        num_parallel_reads: int | None = None,
    ) -> None:
        read = _records("TextLineDataset", _compression(compression_type), _buffer(buffer_size))
        super().__init__(filenames, read, num_parallel_reads)


class FixedLengthRecordDataset(_FileDataset):
    """Each file's bytes between a header and a footer, `record_bytes` at a time."""

    def __init__(
        self,
        filenames: Any,
        record_bytes: int,
        header_bytes: int | None = None,
        footer_bytes: int | None = None,
        buffer_size: int | None = None,
        compression_type: str | None = None,
        num_parallel_reads: int | None = None,
    ) -> None:
        sizes = map(int64, (header_bytes or 0, record_bytes, footer_bytes or 0))
        settings = *sizes, _buffer(buffer_size), _compression(compression_type)
        read = _records("FixedLengthRecordDatasetV2", *settings)
        super().__init__(filenames, read, num_parallel_reads)


class CsvDataset(_FileDataset):
    """A tuple of scalars for each record of CSV files. The defaults are as in `decode_csv`."""

    def __init__(
        self,
        filenames: Any,
        record_defaults: Sequence[Any],
        compression_type: str | None = None,
        buffer_size: int | None = None,
        header: bool = False,
        field_delim: str = ",",
        use_quote_delim: bool = True,
        na_value: str = "",
        select_cols: Sequence[int] | None = None,
        exclude_cols: Sequence[int] | None = None,
    ) -> None:
        defaults = column_defaults(record_defaults)
        types = [Type(dtype_name(default.dtype), ()) for default in defaults]
        selected, excluded = (int64([] if x is None else x) for x in (select_cols, exclude_cols))
        settings = [_compression(compression_type), _buffer(buffer_size), header, field_delim]
        settings += [use_quote_delim, na_value, selected, *defaults, excluded]

        def read(names: Any) -> Dataset:
            [handle] = add("CSVDatasetV2", [names, *settings], **type_attrs(types))
            return Dataset(handle, (...,) * len(types), types)

        super().__init__(filenames, read, None)
