"""Seeded random pipelines that share stages, for TensorFlow's builder and for ours.

`record_pipelines.py` records what TensorFlow makes of the first few.
"""

import random
from pathlib import Path
from types import SimpleNamespace

RECORDING = Path(__file__).parent / "pipelines" / "random.json"
RECORDED_SEEDS = range(120)
MOST_ELEMENTS = 40


def grow(lib, seed, noise):
    """Some datasets of int64 scalars, and the order in which to iterate them.

    `noise(x, seed)` is a seeded random op. Nothing reads ahead, since the orders that TensorFlow
    draws would then depend on its threads' timing.
    """
    rng = random.Random(seed)
    pool = [lib.Dataset.range(rng.randint(3, 7))]

    def earlier():
        return pool[-1] if rng.random() < 0.6 else rng.choice(pool)

    def shuffle(x):
        return x.shuffle(rng.randint(2, 9), rng.randint(1, 3), rng.random() < 0.8)

    def add_noise(x):
        op_seed = rng.randint(1, 2)
        return x.map(lambda value: value + noise(value, op_seed))

    def capture(x):
        other = earlier()
        return x.take(2).flat_map(lambda _: other)

    def shuffle_inside(x):
        return x.take(3).interleave(lambda value: shuffle(lib.Dataset.range(value, value + 3)), 2)

    steps = [shuffle] * 4 + [
        add_noise,
        add_noise,
        capture,
        shuffle_inside,
        lambda x: x.repeat(rng.randint(1, 3)),
        lambda x: x.repeat(2),
        lambda x: x.repeat().take(rng.randint(4, 15)),
        lambda x: x.take(rng.choice([-1, 0, 2, 3, 4, 5, 6, 7])),
        lambda x: x.skip(rng.randint(0, 2)),
        lambda x: x.cache(),
        lambda x: x.batch(rng.randint(1, 4)).unbatch(),
        lambda x: x.map(lambda value: value),
        lambda x: x.map(lambda value: value + 1),
        lambda x: x.filter(lambda value: value % 3 != 0),
        lambda x: x.concatenate(earlier()),
        lambda x: lib.Dataset.zip((x, earlier())).map(lambda a, b: (a * 31 + b) % 10007),
        lambda x: lib.Dataset.zip((x, x)).map(lambda a, b: (a * 37 + b) % 10007),
    ]
    for _ in range(rng.randint(2, 6)):
        pool.append(rng.choice(steps)(earlier()))
    reads = [len(pool) - 1, *(rng.randrange(1, len(pool)) for _ in range(2)), len(pool) - 1]
    return SimpleNamespace(datasets=[x.take(MOST_ELEMENTS) for x in pool], reads=reads)


def tensorflow_noise(_, seed):
    import tensorflow as tf

    return tf.random.uniform([], 0, 100, tf.int64, seed=seed)


def without_read_ahead(dataset):
    import tensorflow as tf

    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.map_parallelization = False
    options.experimental_optimization.inject_prefetch = False
    return dataset.with_options(options)


def epochs(case, read):
    """What `read(dataset)` gives in each of the case's reads."""
    return [[int(x) for x in read(case.datasets[index])] for index in case.reads]


def tensorflow_epochs(seed):
    import tensorflow as tf

    case = grow(tf.data, seed, tensorflow_noise)
    return epochs(case, lambda x: without_read_ahead(x).as_numpy_iterator())
