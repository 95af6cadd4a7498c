"""Pipelines that tokenize text and look it up."""

import re
import string
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from .registry import Build, guide

layers = tf.keras.layers


def _words(count: int = 5000) -> list[str]:
    rng = np.random.default_rng(0)
    letters = list(string.ascii_lowercase)
    return list(dict.fromkeys("".join(rng.choice(letters, n)) for n in rng.integers(2, 10, count)))


def _sentences(count: int, shortest: int, longest: int, seed: int = 1) -> list[str]:
    """Words with the frequencies of natural language, some capitals and some punctuation."""
    rng = np.random.default_rng(seed)
    words = np.array(_words())
    weights = 1 / np.arange(1, len(words) + 1)
    lengths = rng.integers(shortest, longest + 1, count)
    drawn = rng.choice(words, lengths.sum(), p=weights / weights.sum())
    marks = rng.choice(["", ",", ".", "!"], lengths.sum(), p=[0.88, 0.06, 0.05, 0.01])
    rows = np.split(np.char.add(drawn, marks), np.cumsum(lengths)[:-1])
    return [" ".join(row).capitalize() for row in rows]


def _write_lines(path: Path, lines: list[str]) -> str:
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return str(path)


@guide("reviews from a directory")
def reviews(folder: Path) -> Build:
    for index, review in enumerate(_sentences(1280, 80, 380)):
        label = folder / "reviews" / ("pos" if index % 2 else "neg")
        label.mkdir(parents=True, exist_ok=True)
        (label / f"{index}.txt").write_text(review.replace("! ", "!<br /><br />"))

    def standardize(text: Any) -> Any:
        text = tf.strings.regex_replace(tf.strings.lower(text), "<br />", " ")
        return tf.strings.regex_replace(text, f"[{re.escape(string.punctuation)}]", "")

    vectorize = layers.TextVectorization(
        standardize=standardize, vocabulary=_words()[:4000], output_sequence_length=250
    )

    def build(calls: int | None) -> Any:
        raw = tf.keras.utils.text_dataset_from_directory(
            folder / "reviews", batch_size=32, seed=42, verbose=False
        )
        return raw.map(lambda text, label: (vectorize(tf.expand_dims(text, -1)), label), calls)

    return build


@guide("lines with a vocabulary file")
def lines(folder: Path) -> Build:
    paths = [_write_lines(folder / f"{i}.txt", _sentences(3000, 4, 16, i)) for i in range(3)]
    vocabulary = tf.lookup.TextFileInitializer(
        _write_lines(folder / "vocabulary.txt", _words()[:4000]),
        tf.string,
        tf.lookup.TextFileIndex.WHOLE_LINE,
        tf.int64,
        tf.lookup.TextFileIndex.LINE_NUMBER,
    )
    table = tf.lookup.StaticVocabularyTable(vocabulary, num_oov_buckets=100)

    def encode(line: Any, label: Any) -> Any:
        return table.lookup(tf.strings.split(tf.strings.lower(line, "utf-8"))), label

    def labeled(label: int) -> Any:
        return tf.data.TextLineDataset(paths[label]).map(lambda line: (line, label))

    def build(calls: int | None) -> Any:
        rows = labeled(0).concatenate(labeled(1)).concatenate(labeled(2))
        return rows.shuffle(5000, seed=1).map(encode, calls).padded_batch(64)

    return build


@guide("characters")
def characters(folder: Path) -> Build:
    lines = [line.replace("q", "é") for line in _sentences(4000, 4, 16)]
    path = _write_lines(folder / "play.txt", lines)
    ids = layers.StringLookup(vocabulary=sorted(set("".join(lines))), mask_token=None)

    def build(calls: int | None) -> Any:
        rows = tf.data.TextLineDataset(path)
        rows = rows.map(lambda line: ids(tf.strings.unicode_split(line, "UTF-8")), calls)
        windows = rows.unbatch().batch(101, drop_remainder=True)
        pairs = windows.map(lambda window: (window[:-1], window[1:]), calls)
        return pairs.shuffle(1000, seed=1).batch(64, drop_remainder=True)

    return build


@guide("hashed n-grams")
def hashed_ngrams(folder: Path) -> Build:
    path = _write_lines(folder / "titles.txt", _sentences(6000, 4, 24))

    def features(line: Any) -> Any:
        words = tf.strings.split(tf.strings.regex_replace(tf.strings.lower(line), r"[^a-z ]", ""))
        return tf.strings.to_hash_bucket_fast(tf.strings.ngrams(words, [1, 2]), 1 << 18)

    return lambda calls: tf.data.TextLineDataset(path).map(features, calls).padded_batch(64)


@guide("translation pairs")
def translation(folder: Path) -> Build:
    pairs = zip(_sentences(6400, 3, 12), _sentences(6400, 3, 12, 2), strict=True)
    path = _write_lines(folder / "pairs.txt", [f"{a}.\t¿{b}?" for a, b in pairs])

    def standardize(text: Any) -> Any:
        text = tf.strings.regex_replace(tf.strings.lower(text), "[^ a-z.?!,¿]", "")
        text = tf.strings.strip(tf.strings.regex_replace(text, "[.?!,¿]", r" \0 "))
        return tf.strings.join(["[START]", text, "[END]"], separator=" ")

    vocabulary = ["[START]", "[END]", *".?!,¿", *_words()[:4000]]
    vectorize = layers.TextVectorization(
        standardize=standardize, vocabulary=vocabulary, ragged=True
    )

    def halves(line: Any) -> Any:
        parts = tf.strings.split(line, "\t")
        return parts[1], parts[0]

    def process(context: Any, target: Any) -> Any:
        target = vectorize(target)
        inputs = vectorize(context).to_tensor(), target[:, :-1].to_tensor()
        return inputs, target[:, 1:].to_tensor()

    def build(calls: int | None) -> Any:
        rows = tf.data.TextLineDataset(path).map(halves, calls)
        return rows.shuffle(6400, seed=1).batch(64).map(process, calls)

    return build


@guide("bag of words", tolerance=1e-6)
def bag_of_words(_folder: Path) -> Build:
    questions = _sentences(3200, 10, 60)
    vectorize = layers.TextVectorization(max_tokens=1000, ngrams=2, output_mode="tf_idf")
    vectorize.adapt(questions[:200])

    def build(calls: int | None) -> Any:
        rows = tf.data.Dataset.from_tensor_slices((questions, np.arange(len(questions)) % 4))
        return rows.batch(32).map(lambda text, label: (vectorize(text), label), calls)

    return build


@guide("categorical columns of a CSV file")
def categorical_columns(folder: Path) -> Build:
    rng = np.random.default_rng(0)
    breeds, colors = _words()[:200], _words()[200:210]
    rows = [
        f"{breeds[a]},{colors[a % 10]},{age},{fee / 4},{age % 2}"
        for a, age, fee in rng.integers(0, 200, (12800, 3))
    ]
    path = _write_lines(folder / "pets.csv", ["breed,color,age,fee,adopted", *rows])
    encoders = {
        "breed": layers.Hashing(64),
        "color": layers.StringLookup(vocabulary=colors, output_mode="one_hot"),
        "age": layers.IntegerLookup(vocabulary=list(range(100))),
        "fee": layers.Discretization([5.0, 10.0, 20.0, 40.0]),
    }

    def encode(features: Any, label: Any) -> Any:
        return {name: encoder(features[name]) for name, encoder in encoders.items()}, label

    def build(calls: int | None) -> Any:
        batches = tf.data.experimental.make_csv_dataset(
            path, 64, label_name="adopted", num_epochs=1, shuffle_seed=1
        )
        return batches.map(encode, calls)

    return build


@guide("ratings by user and title")
def ratings(_folder: Path) -> Build:
    rng = np.random.default_rng(0)
    users, titles = [str(i) for i in range(1000)], list(dict.fromkeys(_sentences(1700, 1, 5)))
    columns = {
        "user": rng.choice(users, 20000),
        "title": rng.choice(titles, 20000),
        "time": rng.integers(0, 10**6, 20000),
    }
    user_ids, title_ids = (layers.StringLookup(vocabulary=names) for names in (users, titles))
    periods = layers.Discretization(np.linspace(0, 10**6, 1000).tolist())

    def encode(row: Any) -> Any:
        return user_ids(row["user"]), title_ids(row["title"]), periods(row["time"])

    return lambda calls: tf.data.Dataset.from_tensor_slices(columns).map(encode, calls).batch(256)
