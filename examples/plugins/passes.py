"""Passes in Python. Load them with `--plugin`, or by importing this file."""

import headrace as hr


@hr.pattern("Neg")
def double_negation(node: hr.Node, rewriter: hr.Rewriter) -> hr.Value | None:
    """Neg(Neg(x)) becomes x."""
    inner = node.inputs[0].node
    return inner.inputs[0] if inner.op == "Neg" else None


@hr.pattern("RealDiv", exact=False)
def reciprocal(node: hr.Node, rewriter: hr.Rewriter, *, max_size: int = 1) -> hr.Value | None:
    """x / c becomes x * (1 / c), which rounds differently."""
    x, divisor = node.inputs
    if divisor.constant is None or "float" not in x.dtype:
        rewriter.decline("the divisor is not a float constant")
    elif divisor.constant.size > max_size or not divisor.constant.all():
        rewriter.decline("the divisor is large or has a zero")
    else:
        return x * rewriter.constant(1 / divisor.constant, x.dtype)
    return None


@hr.graph_pass
def drop_zeros(graph: hr.Graph, rewriter: hr.Rewriter) -> None:
    """x + 0 becomes x. This is wrong on purpose, for `headrace check` to find: -0.0 + 0 is 0.0."""
    for node in graph.nodes:
        if node.op == "AddV2" and node.inputs[1].shape == () and node.inputs[1].constant == 0:
            rewriter.replace(node, node.inputs[0])
