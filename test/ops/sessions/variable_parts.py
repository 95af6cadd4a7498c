"""The ops that read or change slices of a variable."""

import numpy as np
import tensorflow as tf
from recording import random
from session_recording import opaque, session

raw = tf.raw_ops


def variable(run, value, is_resource):
    """Its handle and a read of it, once it has been initialized."""
    dtype = tf.as_dtype(value.dtype)
    if is_resource:
        handle = raw.VarHandleOp(dtype=dtype, shape=None, shared_name="v")
        run(raw.AssignVariableOp(resource=handle, value=value))
        return handle, raw.ReadVariableOp(resource=handle, dtype=dtype)
    ref = raw.VariableV2(dtype=dtype, shape=value.shape)
    run(raw.Assign(ref=ref, value=value).op)
    return ref, ref


def updates(is_resource, dtype):
    def change(name, **inputs):
        target = "resource" if is_resource and "Nd" not in name and "Slice" not in name else "ref"
        op = getattr(raw, ("Resource" if is_resource else "") + name)
        return op(**{target: handle}, **{key: opaque(value) for key, value in inputs.items()})

    with session() as run:
        handle, read = variable(run, random((3, 2), dtype), is_resource)
        for kind in ("Mul", "Div", "Max", "Min"):
            run(change("Scatter" + kind, indices=[2, 0], updates=random((2, 2), dtype, 1, 2)))
            run(change("Scatter" + kind, indices=[1], updates=dtype(2)))
            run(read)
        for kind in ("Update", "Add", "Sub", "Max", "Min"):
            run(change("ScatterNd" + kind, indices=[[2, 1], [0, 0]], updates=random(2, dtype)))
            run(change("ScatterNd" + kind, indices=[[1]], updates=random((1, 2), dtype)))
            run(read)
        run(change("ScatterNdAdd", indices=[[3, 0]], updates=random(1, dtype)), fails=True)
        ends = {"begin": [2], "end": [-9], "strides": [-2]}
        for shape in ((2, 2), (2,), ()):
            run(change("StridedSliceAssign", **ends, value=random(shape, dtype)))
            run(read)
        run(change("StridedSliceAssign", **ends, value=random(3, dtype)), fails=True)
        run(read)


def gathers():
    def gather(indices):
        return raw.ResourceGatherNd(resource=handle, indices=opaque(indices), dtype=tf.float32)

    with session() as run:
        handle, _ = variable(run, random((2, 3, 2)), True)
        run(gather([1, 2, 0]), gather([[[1, 0]], [[0, 2]]]), gather(np.zeros((0, 1), np.int64)))
        run(gather([[2]]), fails=True)
        run(gather([0, 0, 0, 0]), fails=True)


def record():
    for is_resource, dtype in ((False, np.float32), (True, np.float16), (True, np.int32)):
        updates(is_resource, dtype)
    gathers()
