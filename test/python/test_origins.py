"""Nodes remember the source nodes that they came from, through calls and branches."""

import headrace as hr

CALLS = """headrace 1
function inner {
  a = _Arg() T=float32 index=0
  wave = Sin(a)
  size = Abs(wave)
  out = _Retval(size) index=0
}
function outer {
  a = _Arg() T=float32 index=0
  first = PartitionedCall(a) f=@inner Tout=[float32]
  second = PartitionedCall(first) f=@inner Tout=[float32]
  out = _Retval(second) index=0
}
x = Placeholder() dtype=float32
yes = Const() value=bool<>[true]
model = PartitionedCall(x) f=@outer Tout=[float32]
choice = If(yes, x) then_branch=@inner else_branch=@outer Tout=[float32]
"""


def origins_after(passes, fetch):
    graph = hr.optimize(hr.Graph.from_text(CALLS), passes, fetches=fetch)
    return sorted(name for node in graph.nodes for name in node.origins if "/" in name)


def test_an_inlined_node_comes_from_its_scoped_name():
    # The last call has taken over the name of the one that it was in.
    wanted = ["model/first/size", "model/first/wave", "model/size", "model/wave"]
    assert origins_after("default", "model") == origins_after("inline", "model") == wanted


def test_a_taken_branch_keeps_its_nodes_apart():
    assert origins_after("default", "choice") == ["choice/size", "choice/wave"]
