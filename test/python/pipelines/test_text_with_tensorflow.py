"""Text and lookup tables, against TensorFlow. `make test-tensorflow` runs them."""

import pickle
import sys
from functools import partial

import numpy as np
import pytest

import headrace as hr

tf = pytest.importorskip("tensorflow")
layers, lookup, strings = tf.keras.layers, tf.lookup, tf.strings

LINES = ["The cat sat.", "", "a  dog, a CAT", "né à Paris!", "the the the dog", "x"] * 4
WORDS = ["the", "cat", "dog", "a"]


def pairs():
    return lookup.KeyValueTensorInitializer(WORDS, np.arange(4))


def static_table():
    return lookup.StaticHashTable(pairs(), -1)


def mutable_table(kind=lookup.experimental.MutableHashTable, **reserved):
    table = kind(tf.string, tf.int64, -1, **reserved)
    table.insert(WORDS, np.arange(4))
    return table


def dataset_table():
    entries = tf.data.Dataset.from_tensor_slices((WORDS, np.arange(4)))
    return lookup.StaticHashTable(tf.data.experimental.DatasetInitializer(entries), -1)


def file_table(folder):
    path = folder / "words.txt"
    path.write_bytes("\r\n".join(WORDS).encode())
    index = lookup.TextFileIndex
    lines = lookup.TextFileInitializer(
        str(path), tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER
    )
    return lookup.StaticVocabularyTable(lines, 3)


def adapted(**options):
    layer = layers.TextVectorization(**options)
    layer.adapt(LINES)
    return layer


def on_words(make):
    def function():
        encode = make()
        return lambda text: encode(strings.split(text))

    return function


def dense(value):
    if isinstance(value, tf.SparseTensor):
        return tf.sparse.to_dense(value)
    return value.to_tensor() if isinstance(value, tf.RaggedTensor) else value


def assert_same_elements(ours, dataset):
    for got, wanted in zip(ours, dataset.as_numpy_iterator(), strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)


FUNCTIONS = {
    "ids": adapted,
    "few ids": lambda: adapted(max_tokens=6),
    "characters": lambda: adapted(split="character", standardize="lower"),
    "whole lines": lambda: adapted(split=None),
    "multi_hot": lambda: adapted(output_mode="multi_hot", ngrams=2),
    "count": lambda: adapted(output_mode="count", max_tokens=20, pad_to_max_tokens=True),
    "tf_idf": lambda: adapted(output_mode="tf_idf", ngrams=(1, 3)),
    "static": on_words(lambda: static_table().lookup),
    "mutable": on_words(lambda: partial(tf.ragged.map_flat_values, mutable_table().lookup)),
    "from a dataset": on_words(lambda: dataset_table().lookup),
    "buckets": on_words(lambda: lookup.StaticVocabularyTable(pairs(), 5).lookup),
    "masked": on_words(
        lambda: layers.StringLookup(vocabulary=WORDS, num_oov_indices=3, mask_token="")
    ),
    "bag": on_words(lambda: layers.StringLookup(vocabulary=WORDS, output_mode="multi_hot")),
    "no unknowns": lambda: layers.StringLookup(vocabulary=LINES[:6], num_oov_indices=0),
    "one_hot": lambda: layers.StringLookup(vocabulary=LINES[:3], output_mode="one_hot"),
    "salted": lambda: layers.Hashing(7, salt=[1, 2], mask_value=""),
    "ngrams": on_words(lambda: lambda words: strings.ngrams(words, 3, pad_values=("<", ">"))),
    "joined": on_words(lambda: lambda words: strings.reduce_join(words, -1, separator="_")),
    "bytes": lambda: strings.bytes_split,
    "offsets": lambda: lambda text: strings.unicode_split_with_offsets(text, "UTF-8")[1],
    "scripts": lambda: lambda text: strings.unicode_script(strings.unicode_decode(text, "UTF-8")),
    "utf-16": lambda: (
        lambda text: strings.unicode_encode(strings.unicode_decode(text, "UTF-8"), "UTF-16-BE")
    ),
    "formatted": lambda: lambda text: strings.format("{}: {}", (text, strings.length(text))),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_of_lines_or_of_batches(name):
    function = FUNCTIONS[name]()
    lines = tf.data.Dataset.from_tensor_slices(LINES)
    for source in (lines, lines.batch(5)):
        dataset = source.map(lambda text: dense(function(text)))
        for passes in ("none", "default"):
            assert_same_elements(hr.data.from_tf(dataset, passes), dataset)


@pytest.mark.parametrize(
    "make",
    [
        lambda: layers.IntegerLookup(vocabulary=[3, 1, 9], num_oov_indices=2),
        lambda: layers.IntegerLookup(vocabulary=[3, 1, 9], output_mode="count"),
        lambda: layers.StringLookup(vocabulary=WORDS, invert=True),
        lambda: layers.Hashing(5, output_mode="one_hot"),
        lambda: layers.Discretization([2.0, 5.5], output_mode="one_hot"),
        lambda: layers.CategoryEncoding(12, output_mode="multi_hot"),
    ],
)
def test_a_layer_of_numbers(make):
    dataset = tf.data.Dataset.range(12).batch(2).map(make())
    assert_same_elements(hr.data.from_tf(dataset), dataset)


def test_tables_travel_with_shards_and_copies(tmp_path):
    first, other = file_table(tmp_path), static_table()
    words = tf.data.Dataset.from_tensor_slices([*WORDS, "bird"] * 9)
    dataset = words.filter(lambda word: other.lookup(word) != 1).map(first.lookup)
    ours = hr.data.from_tf(dataset)
    assert_same_elements(pickle.loads(pickle.dumps(ours)), dataset)
    assert_same_elements(ours.shard(3, 1), dataset.shard(3, 1))


def test_only_a_lookup_in_an_immutable_table_is_vectorized(tmp_path):
    words = tf.data.Dataset.from_tensor_slices(WORDS)
    for table, count in ((file_table(tmp_path), 1), (dataset_table(), 1), (mutable_table(), 0)):
        graph = hr.load(words.map(table.lookup)._as_serialized_graph().numpy())
        assert hr.optimize(graph).op_counts.get("_VectorizedDataset", 0) == count


@pytest.mark.parametrize("odd_line", ["1,2,3", "1,2,3,4", "1"])
def test_fields_are_split_in_blocks_whatever_their_number(odd_line):
    def parse(line):
        fields = strings.split(line, ",")
        return strings.to_number(fields[1:3]) * strings.to_number(fields[0]), fields

    lines = [f"{i},{i + 1},7" if i % 40 else odd_line for i in range(1, 200)]
    dataset = tf.data.Dataset.from_tensor_slices(lines).map(parse)
    for part in (0, 1):
        assert_same_elements(
            (row[part] for row in hr.data.from_tf(dataset)),
            dataset.map(lambda *row, i=part: row[i]),
        )


def test_print_shows_each_element_once(capfd):
    def show(x):
        tf.print("x:", x, {"half": x / 2}, output_stream=sys.stdout)
        return x

    dataset = tf.data.Dataset.range(16).batch(8).map(show)
    assert len(list(hr.data.from_tf(dataset))) == 2
    assert capfd.readouterr().out.splitlines() == [
        "x: [0 1 2 ... 5 6 7] {'half': [0 0.5 1 ... 2.5 3 3.5]}",
        "x: [8 9 10 ... 13 14 15] {'half': [4 4.5 5 ... 6.5 7 7.5]}",
    ]


def assert_serves(folder, wanted, tmp_path):
    graph = hr.load(folder)
    feed, fetch = (value.name for values in graph.signature() for value in values.values())
    forms = [graph, hr.optimize(graph, "freeze,default")]
    for index, name in enumerate(["whole.hr", "optimized.pb"]):
        forms[index].save(tmp_path / name)
        forms.append(hr.load(tmp_path / name))
    for form in forms:
        got = hr.Session(form).run(fetch, {feed: np.array(LINES, object)})
        np.testing.assert_allclose(got, wanted, 1e-5, 1e-6)


@pytest.mark.parametrize(
    "make",
    [
        lambda _: static_table(),
        lambda _: mutable_table(),
        lambda _: mutable_table(lookup.experimental.DenseHashTable, empty_key="", deleted_key="$"),
        file_table,
    ],
)
def test_a_saved_model_brings_its_table(make, tmp_path):
    model = tf.Module()
    model.table = make(tmp_path)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def serve(text):
        return model.table.lookup(strings.split(text).values)

    tf.saved_model.save(model, tmp_path / "model", serve)
    (tmp_path / "words.txt").unlink(missing_ok=True)
    assert_serves(tmp_path / "model", serve(LINES), tmp_path)


def test_a_keras_model_that_vectorizes_its_text(tmp_path):
    text = tf.keras.Input((), dtype="string")
    embedded = layers.Embedding(20, 3)(adapted(output_sequence_length=4)(text))
    model = tf.keras.Model(text, layers.Dense(2)(layers.GlobalAveragePooling1D()(embedded)))
    model.export(str(tmp_path / "model"), verbose=False)
    assert_serves(tmp_path / "model", model(tf.constant(LINES)), tmp_path)
