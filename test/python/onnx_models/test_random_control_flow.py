"""Random branches, loops and sequences against ONNX Runtime."""

import pytest

from random_models import F32, I64, assert_family


def branch(c):
    c.since(11)
    x = c.data(c.shape(1, 3))

    def arm(depth):
        match c.int(0, 4 if depth else 3):
            case 0:
                return [x]
            case 1:
                return [c.op("Concat", x, x, axis=0)]
            case 2:
                return [c.op("Mul", x, c.weights(c.values([])))]
            case 3:
                return [c.op("ReduceMax", c.op("Abs", c.constant(c.values([2, 2]))), keepdims=0)]
        return [choice(depth - 1)]

    def choice(depth):
        arms = {name: c.body([], lambda: arm(depth)) for name in ("then_branch", "else_branch")}
        return c.op("If", c.param(c.pick(c.chance(), [c.chance()]), bool), **arms)

    c.out("Neg", choice(1))


def loop(c):
    c.since(11)
    shape, grows = c.shape(1, 2, 0), c.chance(0.3)
    x, outer = c.data(shape), c.data(shape)
    limit, starts = c.pick((c.int(0, 4), None), (c.int(0, 4), c.chance(0.8)), (None, True))

    def step(turn, goes_on, carried):
        if starts is not None:
            goes_on = c.op("Less", turn, c.param(c.int(0, 3)))
        row = c.op("Mul", outer, c.op("Cast", turn, to=1))
        carried = c.op("Concat", carried, row, axis=0) if grows else c.op("Add", carried, row)
        return [goes_on, carried, *[row, turn][:scans]]

    # With no turns, the shape of what is scanned out is the runtime's choice.
    scans = c.int(0, 2) if limit != 0 and starts is not False else 0
    body = c.body([(I64, []), (bool, []), (F32, [None] * len(shape))], step)
    c.out("Loop", c.param(limit), c.param(starts, bool), x, body=body, outputs=1 + scans)


def scan(c):
    c.since(9)
    shape, steps, count = c.shape(0, 2, 0), c.int(1, 4), c.int(1, 2)
    rank = len(shape) + 1
    axes = c.ints(count, 0, rank - 1)
    rows = [c.data([*shape[:axis], steps, *shape[axis:]]) for axis in axes]

    def step(state, *rows):
        state = c.op("Tanh", c.op("Sum", state, *rows))
        return [state, c.op("Mul", state, rows[0])]

    c.out(
        "Scan",
        c.data(shape),
        *rows,
        body=c.body([(F32, c.pick(shape, [None] * len(shape)))] * (1 + count), step),
        num_scan_inputs=count,
        scan_input_axes=[c.signed(axis, rank) for axis in axes],
        scan_input_directions=c.maybe(c.ints(count, 0, 1)),
        scan_output_axes=c.maybe([c.signed(c.int(0, rank - 1), rank)]),
        scan_output_directions=c.maybe([1]),
        outputs=2,
    )


def sequence(c):
    c.since(11)
    shape, count, dtype = c.shape(1, 3, 0), c.int(1, 3), c.pick(F32, I64)
    axis = c.int(-len(shape), len(shape) - 1)

    def piece(length):
        sizes = list(shape)
        sizes[axis] = length
        return c.data(sizes, dtype)

    is_even = c.chance()
    lengths = [1] * count if is_even else c.ints(count, 1, 3)
    if c.chance():
        items = c.op("SequenceConstruct", *map(piece, lengths))
    else:
        split = c.pick(None, 1, lengths) if is_even else c.pick(lengths, 2)
        count = (sum(lengths) + 1) // 2 if split == 2 else count
        items = c.op("SplitToSequence", piece(sum(lengths)), c.param(split), axis=axis)
    for _ in range(c.int(0, 3)):
        place = c.param(c.maybe(c.int(-count, count - 1)))
        if count > 1 and c.chance():
            items, count = c.op("SequenceErase", items, place), count - 1
        else:
            added = piece(1 if is_even else c.int(1, 3))
            items, count = c.op("SequenceInsert", items, added, place), count + 1
    c.out("SequenceLength", items)
    c.out("SequenceAt", items, c.param(c.int(-count, count - 1)))
    c.out("ConcatFromSequence", items, axis=axis, new_axis=int(is_even and c.chance()))


FAMILIES = [branch, loop, scan, sequence]


@pytest.mark.parametrize("family", FAMILIES)
def test_agrees_with_onnx_runtime(family):
    assert_family(family)
