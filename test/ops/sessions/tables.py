"""Lookup tables. They export one entry at most, since TensorFlow's order is not defined."""

import numpy as np
import tensorflow as tf
from session_recording import opaque, session

raw = tf.raw_ops
WORDS = ["", "a", "a\0", "fifteen letters", "sixteen letters!", "sixteen letters?"]


class Table:
    def __init__(self, op, key=tf.string, value=tf.int64, **attrs):
        if "empty_key" not in attrs:
            attrs["key_dtype"] = key
        self.handle = getattr(raw, op)(value_dtype=value, **attrs)
        self.key, self.value = key, value
        self.size = self.op("LookupTableSize")

    def op(self, name, **inputs):
        suffix = "V2" if self.handle.dtype == tf.resource else ""
        return getattr(raw, name + suffix)(table_handle=self.handle, **inputs)

    def keys(self, keys):
        return opaque(tf.constant(keys, self.key))

    def values(self, values):
        return opaque(tf.constant(values, self.value))

    def give(self, keys, values, op="LookupTableImport"):
        return self.op(op, keys=self.keys(keys), values=self.values(values))

    def insert(self, keys, values):
        return self.give(keys, values, "LookupTableInsert")

    def remove(self, keys):
        return self.op("LookupTableRemove", keys=self.keys(keys))

    def find(self, keys, default=-1):
        return self.op("LookupTableFind", keys=self.keys(keys), default_value=self.values(default))

    def export(self):
        return self.op("LookupTableExport", Tkeys=self.key, Tvalues=self.value)


def immutable(op, initializer):
    with session() as run:
        table = Table(op)
        find = table.find([WORDS, ["b", "a ", "\0", "fifteen letter", "sixteen letters.", "a"]])
        run(table.size)
        run(find, fails=True)
        run(table.give(["a"], [1, 2], initializer), fails=True)
        fill = table.give(WORDS, np.arange(6), initializer)
        run(fill)
        run(fill)
        run(find, table.size, table.find("a"), table.find([]))
        run(table.give(["a"], [1], initializer), fails=True)
        run(table.find(["a"], [1, 2]), fails=True)


def contents():
    with session() as run:
        run(Table("HashTableV2").give(["a", "a"], [1, 2]), fails=True)
        run(Table("HashTableV2").give([], []), fails=True)
        table = Table("HashTableV2", tf.int64, tf.string)
        run(table.give([-(2**40)] * 2, ["x", "x"]))
        run(*table.export(), table.find([0, -(2**40)], "?"))
        table.key = tf.int32
        run(table.find([0], "?"), fails=True)


def sharing():
    with session() as run:
        a, b = (Table("MutableHashTableV2", shared_name="t") for _ in range(2))
        other = Table("MutableHashTableV2")
        run(a.insert("a", 1))
        run(b.size, other.size)
        run(Table("MutableHashTableV2", value=tf.int32, shared_name="t").size, fails=True)


def anonymous():
    with session() as run:
        for op in ("AnonymousHashTable", "AnonymousMutableHashTable"):
            table = Table(op, tf.int32, tf.float32)
            with tf.control_dependencies([table.give([3, 4], [0.5, 1.5])]):
                run(table.find([4, 5]))
            run(table.size)


def mutable(op):
    with session() as run:
        table = Table(op)
        run(table.find(WORDS))
        run(table.insert([WORDS, WORDS], np.arange(12).reshape(2, 6)))
        run(table.size, table.find(["a", "b", "c"], [7, 8, 9]))
        if op.endswith("V2"):
            run(table.remove(["a", "b", "", WORDS[4]]))
        run(table.insert("b", 20))
        run(table.size, table.find([*WORDS, "b"]))
        run(table.give(["z"], [1]))
        run(*table.export())


def vectors(op):
    with session() as run:
        table = Table(op, tf.int64, tf.float64, value_shape=[2])
        run(table.insert([5], [[1, 2]]))
        run(table.find([[5, 6]], [0, 9]), table.find([6, 7], [[1, 2], [3, 4]]), *table.export())
        run(table.insert([5], [1]), fails=True)
        run(table.find([5]), fails=True)


def dense():
    op = "MutableDenseHashTableV2"
    with session() as run:
        table = Table(op, empty_key="", deleted_key="$", initial_num_buckets=4)
        run(table.insert(WORDS[1:], np.arange(5)))
        run(table.remove(["a"]))
        run(table.size, table.find(WORDS[1:]))
        for key in ("", "$"):
            run(table.find([key]), fails=True)
            run(table.insert([key], [1]), fails=True)
        run(table.give([[""], ["$"], [""], [""]], [[0]] * 4))
        run(table.size)
        run(Table(op, empty_key="", deleted_key="").size, fails=True)
        run(Table(op, empty_key="", deleted_key="$", initial_num_buckets=6).size, fails=True)
    with session() as run:
        table = Table(op, empty_key=["", ""], deleted_key=["$", ""], value_shape=[2])
        run(table.insert([["a", "b"], ["ab", ""]], [[1, 2], [3, 4]]))
        run(table.find([["ab", ""], ["", "ab"]], [0, 9]))
        run(table.find(["a", "b", "c"], [0, 9]), fails=True)
        pairs = Table(op, tf.int64, empty_key=np.int64([0, 0]), deleted_key=np.int64([0, 1]))
        run(pairs.insert([[1, 0], [1, 1]], [5, 6]))
        run(pairs.find([[1, 1], [2, 0]]))


def record():
    for op in ("HashTable", "HashTableV2"):
        for initializer in ("LookupTableImport", "InitializeTable"):
            immutable(op, initializer)
    contents()
    sharing()
    anonymous()
    for suffix in ("", "V2"):
        mutable("MutableHashTable" + suffix)
        vectors("MutableHashTableOfTensors" + suffix)
    dense()
