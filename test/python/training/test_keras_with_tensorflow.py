"""Keras gives the same results on `to_keras()` as on the tf.data.Dataset itself."""

import numpy as np
import pytest

import headrace as hr

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")
Dataset = tf.data.Dataset
pytestmark = pytest.mark.filterwarnings("ignore:`shuffle=True`", "ignore:Your input ran out")

X = np.random.default_rng(0).normal(size=(22, 3)).astype(np.float32)
Y = (X.sum(axis=1) > 0).astype(np.int32)


def rows(*columns):
    return Dataset.from_tensor_slices(columns or (X, Y)).shuffle(22, seed=1)


def dense(**options):
    inputs = keras.Input((3,), **options)
    return keras.Model(inputs, keras.layers.Dense(1)(inputs))


def named():
    inputs = {"x": keras.Input((3,)), "word": keras.Input((1,), dtype="string")}
    word = keras.layers.StringLookup(vocabulary=["0", "1"], output_mode="one_hot")(inputs["word"])
    return keras.Model(inputs, keras.layers.Dense(1)(keras.ops.hstack([inputs["x"], word * 1.0])))


def assert_same_training(make_dataset, make_model=dense, steps_per_execution=1, **options):
    outcomes = []
    for convert in (lambda dataset: dataset, lambda dataset: hr.data.from_tf(dataset).to_keras()):
        keras.utils.set_random_seed(0)
        model, batches = make_model(), convert(make_dataset())
        model.compile("sgd", "mse", steps_per_execution=steps_per_execution, jit_compile=False)
        validation = convert(rows().batch(8)) if "validation_steps" in options else None
        history = model.fit(batches, epochs=3, verbose=0, validation_data=validation, **options)
        outcome = [history.history, int(model.optimizer.iterations.numpy()), model.get_weights()]
        # The next order of an endless pipeline depends on how far TensorFlow has read ahead.
        if "steps_per_epoch" not in options:
            outcome += [model.evaluate(batches, verbose=0), model.predict(batches, verbose=0)]
        outcomes.append(outcome)
    np.testing.assert_equal(*outcomes)
    return outcomes[1][1]


def test_known_length_with_validation_and_class_weights():
    options = {"class_weight": {0: 1, 1: 3}, "validation_steps": 2}
    assert assert_same_training(lambda: rows().batch(4).prefetch(2), **options) == 18


def test_unknown_length():
    assert assert_same_training(lambda: rows().filter(lambda x, y: x[0] < 9).batch(4)) == 18


def test_endless():
    assert assert_same_training(lambda: rows().batch(4).repeat(), steps_per_epoch=5) == 15


def test_epochs_shorter_than_the_data():
    assert assert_same_training(lambda: rows().batch(4), steps_per_epoch=3) == 9


def test_several_steps_per_execution_with_sample_weights():
    assert assert_same_training(lambda: rows(X, Y, abs(X[:, 0])).batch(4), dense, 4) == 18


def test_dicts_and_strings():
    features = {"x": X, "word": Y.astype(bytes)[:, None]}
    assert_same_training(lambda: rows(features, Y).batch(4), named)


def test_sparse_inputs():
    def sparse():
        return rows().batch(4).map(lambda x, y: (tf.sparse.from_dense(tf.nn.relu(x)), y))

    assert_same_training(sparse, lambda: dense(sparse=True))


def test_components_keep_their_kinds_and_shapes():
    def components(n):
        square = tf.ones([n, n, 2], tf.bfloat16)
        return {
            "ragged": (tf.range(n), tf.RaggedTensor.from_tensor(square, row_splits_dtype=tf.int32)),
            "sparse": tf.SparseTensor([[n]], [tf.strings.as_string(n)], [2**40]),
            "nothing": None,
            "text": tf.constant(b"a\0"),
        }

    def parts(dataset):
        flat = (tf.nest.flatten(item, expand_composites=True) for item in dataset)
        return [[part if part is None else part.numpy() for part in item] for item in flat]

    singles = Dataset.range(5).map(components)
    pairs = Dataset.range(5).map(tf.range).ragged_batch(2)
    for dataset in (singles, pairs, pairs.unbatch(), pairs.batch(2, True), Dataset.range(0)):
        ours = hr.data.from_tf(dataset).to_keras()
        assert ours.cardinality() == dataset.cardinality()
        np.testing.assert_equal(parts(ours), parts(dataset))
        if not isinstance(next(iter(dataset), None), tf.Tensor):  # as a ragged row is
            assert ours.element_spec == dataset.element_spec


def test_our_own_builder_and_an_error_in_it():
    model = dense()
    model.compile("sgd", "mse")
    model.fit(hr.data.Dataset.from_tensor_slices((X, Y)).batch(4).to_keras(), verbose=0)
    assert model.optimizer.iterations.numpy() == 6
    failing = hr.data.Dataset.range(30).map(lambda i: hr.data.gather(X, i)).batch(4)
    with pytest.raises(tf.errors.InvalidArgumentError, match="22"):
        model.predict(failing.to_keras(), verbose=0)
