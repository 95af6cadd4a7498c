"""An iterator's state gives exactly the remaining elements."""

import json
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest

import headrace as hr
import pipeline_cases
import record_states
from chains import AUTOTUNE, Dataset, chain, noise, outcomes, slow

RECORDED = json.loads((pipeline_cases.FOLDER / "recorded.json").read_text())


def state_of(iterator):
    return pickle.loads(pickle.dumps(iterator.get_state()))


def resumed(source, state):
    iterator = iter(source)
    iterator.set_state(state)
    return iterator


@pytest.mark.parametrize("seed", range(250))
def test_a_chain_goes_on_exactly_with_any_passes(seed):
    pick = random.Random(seed)
    passes = pick.choice(["none", "default"])
    elements = chain(seed).elements(passes=passes)
    if seed % 3 == 0:
        outcomes(iter(elements))
    iterator = iter(elements)
    outcomes(iterator, pick.randint(0, 20))
    state = state_of(iterator)
    wanted = outcomes(iterator)
    assert state["snapshot"] or not wanted
    for other in ("none", "default"):
        again = resumed(chain(seed).elements(passes=other), state)
        assert outcomes(again, 3) == wanted[:3]
        assert outcomes(resumed(chain(seed).elements(passes=passes), state_of(again))) == wanted[3:]
        assert outcomes(again) == wanted[3:]
    assert outcomes(resumed(elements, {**state, "snapshot": None})) == wanted


def rest(iterator):
    found = []
    while len(found) < 60:
        try:
            found.append(repr(next(iterator)))
        except StopIteration:
            break
        except hr.Error as error:
            found.append(type(error).__name__)
    return found


def check_at_each_place(make):
    total = len(rest(iter(make())))
    iterator = iter(make())
    states, wanted = [], []
    for _ in range(min(total, 12) + 1):
        states.append(state_of(iterator))
        try:
            wanted.append(repr(next(iterator)))
        except StopIteration:
            break
        except hr.Error as error:
            wanted.append(type(error).__name__)
    wanted += rest(iterator)
    elements = make()
    for place, state in enumerate(states):
        for given in (state, {**state, "snapshot": None}):
            assert rest(resumed(elements, given))[:40] == wanted[place:][:40], place


@pytest.mark.parametrize("name", RECORDED)
def test_every_stage_and_source(name, monkeypatch):
    monkeypatch.chdir(pipeline_cases.FOLDER)
    check_at_each_place(lambda: hr.data.from_graph(hr.load(f"{name}.pb")))


def test_windows_groups_and_sparse_elements(root):
    paths = [*(root / "test/data/stages").glob("*.pb"), *(root / "test/data/sparse").glob("*.pb")]
    assert paths
    for path in paths:
        check_at_each_place(lambda path=path: hr.data.from_graph(hr.load(path)))


def augmented():
    rows = Dataset.range(50).shuffle(50, reshuffle_each_iteration=False).take(40).shuffle(16)
    return rows.map(lambda x: slow(x * 1000 + noise(x)), AUTOTUNE).batch(4).prefetch(2)


def test_another_process_goes_on_and_has_the_same_later_epochs(root):
    dataset = augmented()
    list(dataset)
    iterator = iter(dataset)
    outcomes(iterator, 3)
    code = (
        "import pickle, sys; from test_resuming import *\n"
        "dataset = augmented()\n"
        "remaining = outcomes(resumed(dataset, pickle.load(sys.stdin.buffer)))\n"
        "print(json.dumps([remaining, [(x // 1000).tolist() for x in dataset]]))"
    )
    folders = [str(root / "test/python/pipelines"), str(root / "test/data")]
    done = subprocess.run(
        [sys.executable, "-c", f"import sys; sys.path += {folders}\n{code}"],
        input=pickle.dumps(iterator.get_state()),
        capture_output=True,
        check=True,
    )
    assert json.loads(done.stdout) == [outcomes(iterator), [(x // 1000).tolist() for x in dataset]]


def test_restoring_keeps_a_split_apart():
    def split():
        rows = Dataset.range(100).shuffle(100, reshuffle_each_iteration=False)
        return rows.take(80), rows.skip(80)

    state = iter(split()[0]).get_state()
    training, validation = split()
    assert sorted([*resumed(training, state), *validation]) == list(range(100))


def test_taking_a_state_changes_nothing_and_other_iterators_do_not_disturb_it():
    def make():
        return Dataset.range(9).shuffle(9, seed=4).batch(2).repeat(4).prefetch(3)

    dataset, found = make(), []
    iterator = iter(dataset)
    found += outcomes(iterator, 6)
    twin = resumed(dataset, iterator.get_state())
    ahead = outcomes(twin)
    assert found + ahead == found + outcomes(iterator) == outcomes(iter(make()))


def test_restoring_does_not_read_the_earlier_elements_again():
    seen = []

    def make():
        def note(x):
            seen.append(int(x))
            return x

        spec = hr.TensorSpec("int64", [])
        return Dataset.range(500).map(lambda x: hr.data.numpy_function(note, [x], spec)).shuffle(20)

    iterator = iter(make())
    outcomes(iterator, 400)
    state = state_of(iterator)
    seen.clear()
    assert len(outcomes(resumed(make(), state))) == 100
    assert min(seen) > 400


def test_a_cache_of_a_repeatable_input_is_not_in_the_state():
    def make():
        return Dataset.range(100_000).map(lambda x: x + 1).cache().shuffle(10).repeat().batch(1000)

    iterator = iter(make())
    outcomes(iterator, 150)
    state = state_of(iterator)
    assert len(pickle.dumps(state)) < 20_000
    assert outcomes(resumed(make(), state), 80) == outcomes(iterator, 80)


@pytest.mark.parametrize("is_random", [False, True])
@pytest.mark.parametrize("place", [4, 14])
def test_a_cache_in_a_file(tmp_path, is_random, place):
    def make():
        rows = Dataset.range(10)
        return (rows.shuffle(10) if is_random else rows).cache(tmp_path / "rows").repeat(3)

    iterator = iter(make())
    first = outcomes(iterator, place)
    state = state_of(iterator)
    iterator.close()
    whole = first + outcomes(resumed(make(), state))
    assert sorted(whole[:10]) == list(range(10))
    assert whole == whole[:10] * 3


def test_a_generator_is_run_up_to_its_place():
    def make():
        return Dataset.from_generator(lambda: range(9), hr.TensorSpec("int64", [])).shuffle(3)

    check_at_each_place(make)


def test_a_shard_goes_on_and_stays_in_step_with_its_siblings():
    def make():
        return Dataset.range(30).shuffle(30).elements()

    whole = make()
    iterators = [iter(whole.shard(3, index)) for index in range(3)]
    first = [x for iterator in iterators for x in outcomes(iterator, 4)]
    shards = [make().shard(3, index) for index in range(3)]
    later = [list(resumed(a, b.get_state())) for a, b in zip(shards, iterators, strict=True)]
    assert sorted(first + [x for part in later for x in part]) == list(range(30))
    assert sorted(x for shard in shards for x in shard) == list(range(30))


def test_an_iterator_that_has_ended_or_is_closed_has_no_more():
    dataset = Dataset.range(5).shuffle(5)
    ended, closed = iter(dataset), iter(dataset)
    start = ended.get_state()
    wanted = list(ended)
    closed.close()
    assert list(resumed(dataset, ended.get_state())) == []
    assert list(resumed(dataset, closed.get_state())) == []
    ended.set_state(start)
    assert list(ended) == wanted


def test_pipelines_that_share_a_graph_and_differ_only_in_names_are_the_same():
    source = Dataset.range(20)
    first, second = (source.map(lambda x: x + noise(x), 2).shuffle(5) for _ in range(2))
    iterator = iter(first)
    outcomes(iterator, 3)
    assert list(resumed(second, iterator.get_state())) == list(iterator)


OTHERS = {
    "count": lambda: Dataset.from_tensor_slices([1, 2, 3]).map(lambda x: x + 1).shuffle(2, 1),
    "data": lambda: Dataset.from_tensor_slices([1, 2, 3, 5]).map(lambda x: x + 1).shuffle(2, 1),
    "function": lambda: Dataset.from_tensor_slices([1, 2, 3, 4]).map(lambda x: x - 1).shuffle(2, 1),
    "seed": lambda: Dataset.from_tensor_slices([1, 2, 3, 4]).map(lambda x: x + 1).shuffle(2, 2),
    "order": lambda: Dataset.from_tensor_slices([1, 2, 3, 4]).shuffle(2, 1).map(lambda x: x + 1),
}


@pytest.mark.parametrize("difference", OTHERS)
def test_the_state_of_another_pipeline_is_refused(difference):
    own = Dataset.from_tensor_slices([1, 2, 3, 4]).map(lambda x: x + 1).shuffle(2, 1)
    iterator = iter(own)
    with pytest.raises(hr.InvalidArgumentError, match="another pipeline"):
        iterator.set_state(iter(OTHERS[difference]()).get_state())
    assert sorted(iterator) == [2, 3, 4, 5]


def test_other_feeds_and_other_shards_are_other_pipelines():
    graph = hr.Graph()
    rows = Dataset.range(graph.placeholder("count", "int64", []))
    state = iter(rows.elements({"count": 5})).get_state()
    assert list(resumed(rows.elements({"count": np.int64(5)}), state)) == list(range(5))
    whole = Dataset.range(5).elements()
    for other, given in [
        (rows.elements({"count": 6}), state),
        (whole.shard(2, 0), iter(whole.shard(2, 1)).get_state()),
        (whole.shard(2, 0), iter(whole.shard(2, 0, by="files")).get_state()),
    ]:
        with pytest.raises(hr.InvalidArgumentError, match="another pipeline"):
            resumed(other, given)


def test_a_feed_may_have_a_name_that_looks_like_a_port():
    graph = hr.Graph.from_text('headrace 2\n"count:0" = Placeholder() dtype=int64 shape=<>\n')
    rows = Dataset.range(graph.value("count:0"))
    state = iter(rows.elements({"count:0": 5})).get_state()
    assert list(resumed(rows.elements({"count:0": 5}), state)) == list(range(5))
    with pytest.raises(hr.InvalidArgumentError, match="another pipeline"):
        resumed(rows.elements({"count:0": 6}), state)


def test_a_damaged_state_is_refused():
    dataset = Dataset.range(9).shuffle(4)
    iterator = iter(dataset)
    next(iterator)
    state = iterator.get_state()
    for key in ("course", "snapshot"):
        for bad in (b"", state[key][:-3], b"\1" + state[key][1:-1] + b"\7"):
            with pytest.raises(hr.InvalidArgumentError, match="damaged"):
                resumed(dataset, {**state, key: bad})
    with pytest.raises(hr.InvalidArgumentError, match="format 2"):
        resumed(dataset, {**state, "headrace_iterator_state": 2})
    with pytest.raises(hr.InvalidArgumentError, match="not a bytes"):
        resumed(dataset, b"")


def test_a_file_that_has_shrunk_is_named(tmp_path):
    path = tmp_path / "lines.txt"
    path.write_text("line\n" * 100_000)
    iterator = iter(hr.data.TextLineDataset(path))
    outcomes(iterator, 50_000)
    state = iterator.get_state()
    path.write_text("line\n")
    with pytest.raises(hr.FailedPreconditionError, match=r"lines\.txt: it is shorter"):
        resumed(hr.data.TextLineDataset(path), state)
    with pytest.raises(hr.FailedPreconditionError, match="ends 49999 elements before"):
        resumed(hr.data.TextLineDataset(path), {**state, "snapshot": None})


@pytest.mark.parametrize("passes_differ", [False, True])
@pytest.mark.parametrize("name", record_states.PIPELINES)
def test_a_stored_state_of_format_1(name, passes_differ):
    state, wanted = pickle.loads((record_states.FOLDER / f"{name}.pickle").read_bytes())
    if passes_differ:
        state["stages"] = ""
    assert wanted
    assert outcomes(resumed(record_states.PIPELINES[name](), state)) == wanted
