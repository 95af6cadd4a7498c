"""The processor time of one epoch on a local Dask cluster, as its workers grow in number."""

import argparse
import logging
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from distributed import Client, LocalCluster

import headrace as hr

Dataset = hr.data.Dataset
FILES, PHOTO, SIDE, BATCH = 64, (375, 500), 224, 32


class Cost(NamedTuple):
    """Seconds of processor time. The scheduler runs in the client's process."""

    workers: float
    client: float
    chunks: int
    megabytes: float


def write_photos(folder: Path) -> list[str]:
    """Smooth images with some grain, which compress about as photographs do."""
    random = np.random.default_rng(0)
    coarse = random.uniform(0, 240, (FILES, 1, 24, 32, 3)).astype(np.float32)
    grain = random.uniform(0, 15, (*PHOTO, 3)).astype(np.float32)

    def encode(image: Any) -> Any:
        pixels = hr.op("ResizeBilinear", image, np.array(PHOTO, np.int32))[0] + grain
        return hr.op("EncodeJpeg", hr.op("Cast", pixels, DstT="uint8"))

    names = [str(folder / f"{index}.jpg") for index in range(FILES)]
    for name, photo in zip(names, Dataset.from_tensor_slices(coarse).map(encode), strict=True):
        Path(name).write_bytes(photo)
    return names


def load_photo(name: Any) -> Any:
    pixels = hr.op("DecodeJpeg", hr.op("ReadFile", name), channels=3)
    resized = hr.op("ResizeBilinear", pixels[None], np.full(2, SIDE, np.int32))[0]
    light = hr.op("RandomUniform", hr.op("Shape", name), dtype="float32") * 0.2 + 0.8
    return hr.op("Cast", resized * light, DstT="uint8")


def drain(batches: Iterable[Any]) -> float:
    return float(sum(batch.nbytes for batch in batches)) / 1e6


def cost_of(client: Any, elements: hr.data.Elements) -> Cost:
    def counters() -> tuple[float, float, int]:
        tasks = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
        return sum(client.run(time.process_time).values()), time.process_time(), tasks

    before = counters()
    megabytes = drain(elements.on_dask(client))
    workers, own, tasks = (b - a for a, b in zip(before, counters(), strict=True))
    return Cost(workers, own, int(tasks), megabytes)


def measure(workers: int, elements: hr.data.Elements) -> Cost:
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    quiet = logging.CRITICAL  # workers complain as the cluster closes
    with (
        LocalCluster(n_workers=workers, silence_logs=quiet, **settings) as cluster,
        Client(cluster) as client,
    ):
        drain(Dataset.range(workers).batch(1).elements().on_dask(client))  # imports
        return cost_of(client, elements)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 4, 8])
    parser.add_argument("--images", type=int, default=8192)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        names = Dataset.from_tensor_slices(write_photos(Path(folder)))
        images = names.repeat(arguments.images // FILES).map(load_photo).shuffle(1000)
        elements = images.batch(BATCH).elements()
        start = time.process_time()
        drain(iter(elements.shard(1, 0)))
        print(f"{arguments.images} images in this process: {time.process_time() - start:.1f} s\n")
        print("| Workers | Their time, s | Client and scheduler, s | Total, s | Tasks | MB |")
        print("|--:|--:|--:|--:|--:|--:|")
        for count in arguments.workers:
            workers, client, tasks, megabytes = measure(count, elements)
            times = f"{workers:.1f} | {client:.1f} | {workers + client:.1f}"
            print(f"| {count} | {times} | {tasks} | {megabytes:.0f} |", flush=True)
        # The same work with next to nothing to send tells a task's cost from that of its bytes.
        sums = images.map(lambda image: image[0, 0, 0]).batch(BATCH).elements()
        cost = measure(max(arguments.workers), sums)
        print(f"\nA task without data costs the client {cost.client / cost.chunks * 1e3:.1f} ms.")


if __name__ == "__main__":
    main()
