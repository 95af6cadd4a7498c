import tracemalloc

import ml_dtypes
import numpy as np
import pytest

import headrace as hr


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


@pytest.mark.parametrize("dtype", [*"?bhilBHILefdFD", ml_dtypes.bfloat16])
@pytest.mark.parametrize("shape", [(), (0, 2), (3,), (40, 50)])
def test_every_dtype_comes_back_unchanged(identity, dtype, shape):
    fed = np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype)
    got = identity(np.dtype(dtype))(fed)
    assert (got.dtype, got.shape, got.tobytes()) == (fed.dtype, fed.shape, fed.tobytes())


def test_any_layout_or_container_is_a_feed(identity):
    wanted = np.arange(6, dtype=np.float32).reshape(2, 3)
    unaligned = np.frombuffer(b"\0" + wanted.tobytes(), np.float32, offset=1).reshape(2, 3)
    for fed in [
        wanted.tolist(),
        [[0, 1, 2], [3, 4, 5]],
        np.asfortranarray(wanted),
        np.repeat(wanted, 2, axis=1)[:, ::2],
        wanted[::-1].copy()[::-1],
        wanted.astype(">f4"),
        wanted.astype(np.float64),
        unaligned,
        OnlyDlpack(wanted),
        memoryview(wanted),
    ]:
        np.testing.assert_array_equal(identity("float32")(fed), wanted, strict=True)
    assert repr(identity("int8")(7)) == "np.int8(7)"
    assert identity("int64")([]).shape == (0,)


def test_strings_are_bytes(identity):
    assert identity("string")("é") == "é".encode()
    assert identity(bytes)([[b"a\0"], ["b"]]).tolist() == [[b"a\0"], [b"b"]]
    assert identity(str)(np.array(["x", "yz"])).tolist() == [b"x", b"yz"]


@pytest.mark.parametrize(
    ("dtype", "fed", "message"),
    [
        ("int32", 1.5, "it is float64, but int32 is needed"),
        ("int8", [1, 300], "does not fit in int8"),
        ("uint8", np.array([-1]), "does not fit in uint8"),
        ("float32", 1j, "complex128"),
        ("float32", "1", "it is string"),
        ("float32", None, "it is object"),
        ("float32", [[1], [2, 3]], "inhomogeneous"),
        ("bool", 2, "bool is needed"),
        ("string", [1], "strings are needed"),
    ],
)
def test_a_feed_that_would_lose_something_is_refused(identity, dtype, fed, message):
    with pytest.raises(hr.InvalidArgumentError, match=f"the feed for 'x:0': .*{message}"):
        identity(dtype)(fed)


def test_a_feed_is_neither_copied_nor_written_to():
    graph = hr.Graph()
    x = graph.placeholder("x")
    step = hr.Session(graph, "none").make_callable(hr.op("Max", -(x + 1), 0), x)
    fed = np.zeros(1_000_000, np.float32)
    for form in (fed, OnlyDlpack(fed)):
        tracemalloc.start()
        assert step(form) == [-1]
        assert tracemalloc.get_traced_memory()[1] < fed.nbytes / 10
        tracemalloc.stop()
    assert not fed.any()


@pytest.mark.parametrize("size", [3, 3000])
def test_results_share_memory_with_nothing(size):
    graph = hr.Graph()
    x = graph.placeholder("x")
    variable = graph.op("VarHandleOp", dtype="float32")
    assign = hr.op("AssignVariableOp", variable, x)
    read = hr.op("ReadVariableOp", variable, dtype="float32")
    constant, negated = graph.constant(np.ones(size, np.float32)), -x
    session = hr.Session(graph)
    fed = np.ones(size, np.float32)
    session.run(assign, {x: fed})

    fetches = [x, read, constant, negated, negated]
    first = session.run(fetches, {x: fed})
    for index, result in enumerate(first):
        result[:] = 10 + index
    assert (fed == 1).all()
    fed[:] = 2
    assert [result[-1] for result in session.run(fetches, {x: fed})] == [2, 1, 1, -2, -2]
    del session
    assert [result[-1] for result in first] == [10, 11, 12, 13, 14]
