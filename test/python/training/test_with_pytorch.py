"""`to_torch` under real DataLoaders and process groups."""

import json
import pickle

import numpy as np
import pytest

import headrace as hr
from headrace.data import Dataset

torch = pytest.importorskip("torch")
DataLoader = torch.utils.data.DataLoader
pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


def shuffled(count=23):
    return Dataset.range(count).shuffle(count)


def read(loader):
    return [int(x) for x in loader]


@pytest.mark.parametrize(
    ("workers", "method", "persists"),
    [(0, None, False), (3, "fork", False), (3, "fork", True), (2, "spawn", False)],
)
def test_each_epoch_has_each_element_once_in_a_new_order(workers, method, persists):
    elements = shuffled().elements()
    dataset = elements.to_torch()
    options = {"multiprocessing_context": method, "persistent_workers": persists}
    loader = DataLoader(dataset, None, num_workers=workers, **options)
    assert len(loader) == 23
    for epoch in range(2):
        torch.manual_seed(0)
        assert read(loader) == list(elements.for_epoch(epoch))
    if method != "spawn":
        next(iter(loader))
        dataset.set_epoch(1)
        assert [read(loader), read(loader)] == [list(elements.for_epoch(n)) for n in (1, 2)]


def test_loaders_with_different_workers_share_a_dataset():
    dataset = shuffled().to_torch()
    first, second = (iter(DataLoader(dataset, None, num_workers=count)) for count in (2, 3))
    assert sorted(read(first)) == sorted(read(second)) == list(range(23))
    assert sorted(pickle.loads(pickle.dumps(dataset))) == list(range(23))


@pytest.mark.filterwarnings("error")
def test_structures_are_collated():
    rows = Dataset.from_tensor_slices({"x": np.ones((5, 2), np.float32), "name": [b"a"] * 5})
    [batch] = DataLoader(rows.to_torch(), batch_size=8)
    assert (batch["x"].shape, batch["name"]) == ((5, 2), [b"a"] * 5)
    [batch] = DataLoader(rows.batch(8).to_torch(), batch_size=None)
    assert batch["x"].dtype == torch.float32


def test_a_cache_lasts_from_epoch_to_epoch():
    calls = []
    source = Dataset.from_generator(lambda: calls.append(0) or range(9), hr.TensorSpec("int64", []))
    dataset = source.cache().shuffle(9).to_torch(rank=0, world_size=2)
    assert list(dataset) != list(dataset)
    assert len(calls) == 1


@pytest.mark.parametrize("is_known", [True, False])
@pytest.mark.parametrize("drops", [True, False])
def test_ranks(is_known, drops):
    shares = []
    for rank in range(3):
        rows = shuffled() if is_known else shuffled().filter(lambda x: x >= 0)
        dataset = rows.to_torch(rank=rank, world_size=3, drop_remainder=drops)
        shares.append(read(DataLoader(dataset, None, num_workers=rank)))
        assert not is_known or len(dataset) == len(shares[-1])
    assert list(map(len, shares)) == ([7, 7, 7] if drops else [8, 8, 7])
    assert len(set().union(*shares)) == (21 if drops else 23)


def test_bad_arguments():
    with pytest.raises(ValueError, match="no rank 2"):
        shuffled().to_torch(rank=2, world_size=2)
    with pytest.raises(ValueError, match="both rank and world_size"):
        shuffled().to_torch(rank=0)
    with pytest.raises(ValueError, match="an epoch is from"):
        shuffled().to_torch().set_epoch(-1)
    with pytest.warns(UserWarning, match="give it a seed"):
        Dataset.range(5).shuffle(5, None, False).to_torch(rank=0, world_size=2)


def train(rank, folder, inherited):
    own = shuffled().to_torch(drop_remainder=True)
    store = f"file://{folder}/store"
    torch.distributed.init_process_group("gloo", store, rank=rank, world_size=2)
    torch.manual_seed(rank)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
    epochs = []
    for _ in range(2):
        epochs.append([])
        for batch in DataLoader(own, 5, num_workers=2, multiprocessing_context="fork"):
            model(batch[:, None].float()).sum().backward()
            epochs[-1] += batch.tolist()
    epochs.append(read(DataLoader(inherited, None, num_workers=1, multiprocessing_context="spawn")))
    (folder / f"{rank}.json").write_text(json.dumps(epochs))
    torch.distributed.destroy_process_group()


def test_distributed_data_parallel(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torch.multiprocessing.spawn(train, (tmp_path, shuffled().to_torch()), nprocs=2)
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(2))
    assert [len({*a, *b}) for a, b in zip(first, second, strict=True)] == [22, 22, 23]
    assert list(map(len, first)) == [11, 11, 12]
    assert first[0] != first[1]
