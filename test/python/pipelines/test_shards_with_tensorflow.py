"""Skipped unless TensorFlow is installed; `make test-tensorflow` runs them."""

import pickle

import numpy as np
import pytest
from distributed import Client, LocalCluster

import headrace as hr

tf = pytest.importorskip("tensorflow")
Dataset = tf.data.Dataset


@pytest.mark.parametrize("by", ["elements", "files"])
def test_shards_agree_on_the_order_that_a_generator_gives(by):
    generator = tf.random.Generator.from_seed(1)
    rows = (
        Dataset.range(50).batch(10).map(lambda x: tf.gather(x, tf.argsort(generator.uniform([10]))))
    )
    whole = hr.data.from_tf(rows.unbatch().take(50))
    shards = [whole.shard(2, index, by=by) for index in range(2)]
    next(iter(shards[0]))
    epochs = [[*shards[0], *shards[1]] for _ in range(2)]
    assert epochs[0] != epochs[1]
    assert [sorted(epoch) for epoch in epochs] == [list(range(50))] * 2


@pytest.mark.parametrize("by", ["elements", "files"])
def test_copies_do_not_repeat_the_numbers_of_a_keras_layer(by):
    layer = tf.keras.layers.RandomBrightness(0.3)
    images = Dataset.from_tensor_slices(np.full((4, 2, 2, 1), 100, np.float32)).batch(1)
    stored = pickle.dumps(hr.data.from_tf(images.map(lambda x: layer(x, training=True))))

    def light(epoch):
        shards = (pickle.loads(stored).for_epoch(epoch).shard(2, i, by=by) for i in range(2))
        return [float(image.mean()) for shard in shards for image in shard]

    assert len({*light(0), *light(1), *light(2)}) == 12
    assert light(1) == light(1)


def test_keras_fits_on_a_cluster():
    x = np.arange(24, dtype=np.float32).reshape(12, 2)
    batches = hr.data.from_tf(Dataset.from_tensor_slices((x, x[:, :1])).shuffle(12).batch(4))
    model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
    model.compile("adam", "mse")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:
        model.fit(batches.on_dask(client).to_keras(), epochs=2, verbose=0)
    assert int(model.optimizer.iterations) == 6
