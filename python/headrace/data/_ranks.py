"""Making the pipelines agree that the ranks of a job have each built for themselves."""

from dataclasses import replace

from ._elements import Elements
from ._history import _ORDERS_PER_EPOCH, History
from ._stages import draws_orders, is_unseeded, random_caches, reshuffles, stages_with_history

_COMMON_SEED = 0x48656164


def has_private_order(elements: Elements) -> bool:
    """Whether it has a random order that must stay as it is, since a split may rest on it."""
    stages = stages_with_history(elements._last)
    histories = elements._lineage.histories
    return any(
        stage.op.startswith("Shuffle") and is_unseeded(stage) and not reshuffles(stage)
        for stage in stages.values()
    ) or any(
        histories[key].native.is_filled for key in random_caches(elements._graph, elements._last)
    )


def with_common_seeds(elements: Elements) -> Elements:
    """A copy in which each random order that nothing can rest on is the same in every process."""
    lineage, stages = elements._lineage, stages_with_history(elements._last)
    histories, starts = dict(lineage.histories), dict(lineage.starts)
    for place, (key, stage) in enumerate(stages.items()):
        if not draws_orders(stage) or (stage.op.startswith("Shuffle") and not reshuffles(stage)):
            continue
        history = histories[key]
        # One rank may have looked at its pipeline, and so have drawn more orders than the others.
        starts[key] -= starts[key] % _ORDERS_PER_EPOCH
        seeds = history.seeds and (_COMMON_SEED, place)
        histories[key] = History(seeds, starts[key], history.is_shards)
    lineage = replace(lineage, histories=histories, starts=starts, seed=_COMMON_SEED)
    arguments = elements._graph, elements._name, elements._feeds, elements._passes, elements._form
    return Elements(*arguments, lineage)
