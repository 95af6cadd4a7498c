"""Seeded chains of stages, with random ops, errors and threads in any place."""

import random

import numpy as np

import headrace as hr

Dataset = hr.data.Dataset
AUTOTUNE = hr.data.AUTOTUNE


def noise(x, seed=0):
    seeds = {"seed": 87654321, "seed2": seed} if seed else {}
    return hr.op("RandomUniformInt", hr.op("Shape", x), np.int64(0), np.int64(1000), **seeds)


def slow(x):
    """Costly enough to be worth a stage's threads."""
    waves = hr.op("Sin", hr.op("Fill", np.int32([20_000]), hr.op("Cast", x, DstT="float32")))
    return x + hr.op("Cast", hr.op("Max", waves, np.int32(0)) > 2, DstT="int64")


def outcomes(iterator, most=None):
    """The elements as lists, with the class of each error in its place."""
    found = []
    while most is None or len(found) < most:
        try:
            found.append(np.asarray(next(iterator)).tolist())
        except StopIteration:
            break
        except hr.Error as error:
            found.append(type(error).__name__)
    return found


def _inner(pick):
    kinds = [
        lambda x: Dataset.range(x % 4).map(lambda y: y + x),
        lambda x: Dataset.range(x, x + 4).shuffle(3).repeat(2),
        lambda x: Dataset.range(3).map(lambda y: slow(y + noise(y)), 2).prefetch(2),
        lambda x: Dataset.range(noise(x) % 4),
        lambda x: Dataset.range(noise(x, 5) % 4).map(lambda y: y + x),
        lambda x: Dataset.range(x, x + 3).shuffle(3).cache().repeat(2),
    ]
    return pick.choice(kinds)


def _steps(pick, is_random):
    size, seed, calls = pick.randint(1, 7), pick.randint(1, 99), pick.choice([None, 2, AUTOTUNE])
    steps = [
        lambda d: d.map(lambda x: x * 3 + 1, calls),
        lambda d: d.map(slow, calls),
        lambda d: d.filter(lambda x: x % (size + 1) > 0),
        lambda d: d.prefetch(size),
        lambda d: d.shuffle(size * size, seed),
        lambda d: d.skip(size),
        lambda d: d.shard(2, size % 2),
        lambda d: d.cache(),
        lambda d: d.repeat(2),
        lambda d: d.batch(size).unbatch(),
        lambda d: d.batch(size, size % 2 == 0).map(lambda x: hr.op("Sum", x, np.int32(0))),
        lambda d: d.padded_batch(size).rebatch(3).unbatch(),
        lambda d: d.enumerate().map(lambda i, x: i + x),
        lambda d: d.concatenate(Dataset.range(size)),
        lambda d: d.unique(),
        lambda d: d.map(lambda x: x + noise(x, seed), calls),
    ]
    if not is_random:
        return steps
    inner = _inner(pick)
    return [
        *steps,
        lambda d: d.map(lambda x: x + 60 // (x % 11), calls),
        lambda d: d.ignore_errors(),
        lambda d: d.shuffle(size * size),
        lambda d: d.shuffle(size * size, reshuffle_each_iteration=False),
        lambda d: d.map(lambda x: slow(x + noise(x)), calls),
        lambda d: d.filter(lambda x: noise(x) > 200),
        lambda d: d.flat_map(inner),
        lambda d: d.interleave(inner, size, 1 + seed % 2, calls),
    ]


def chain(seed, is_random=True):
    """Without `is_random` it has no errors, and gives the same elements each time it is built."""
    pick = random.Random(seed)
    dataset = Dataset.range(pick.randint(0, 40))
    for _ in range(pick.randint(1, 6)):
        dataset = pick.choice(_steps(pick, is_random))(dataset)
    # A stage that was cut off while it read ahead would have drawn any number of random numbers.
    ends = [
        lambda d: d,
        lambda d: d.batch(4),
        lambda d: d.batch(3).repeat(5 if is_random else None).take(25).prefetch(2),
        lambda d: d.take(17).batch(2, True),
    ]
    return pick.choice(ends)(dataset)
