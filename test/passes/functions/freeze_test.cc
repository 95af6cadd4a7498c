#include "test/passes/rewrites.h"

namespace headrace {
namespace {

const std::string kRestoredVariables = R"(
x = Placeholder() dtype=float32 shape=<2>
v = VarHandleOp() dtype=float32 shape=<2> _initial_value=float32<2>[1,2]
w = VarHandleOp() dtype=float32 shape=<2> _initial_value=float32<2>[10,20]
function add_variable {
  handle = _Arg() T=resource index=0
  x = _Arg() T=float32 index=1
  same = Identity(handle)
  read = ReadVariableOp(same) dtype=float32
  sum = AddV2(x, read)
  result = _Retval(sum) index=0
}
function pass_on {
  handle = _Arg() T=resource index=0
  x = _Arg() T=float32 index=1
  sum = StatefulPartitionedCall(handle, x) f=@add_variable Tout=[float32]
  result = _Retval(sum) index=0
}
function accumulate {
  handle = _Arg() T=resource index=0
  x = _Arg() T=float32 index=1
  step = AssignAddVariableOp(handle, x)
  read = ReadVariableOp(handle, ^step) dtype=float32
  result = _Retval(read) index=0
}
)";

/// Returns the frozen graph, which must give the values that the graph does.
std::string expect_frozen_y(const std::string& nodes, const std::string& wanted) {
  const std::string text = kRestoredVariables + nodes;
  const NamedTensors feeds = {{"x", tensor("float32<2>[100,200]")}};
  for (const char* passes : {"none", "freeze", "freeze,fast", "default,freeze"})
    EXPECT_EQ(y_after(passes, text, feeds), tensor(wanted)) << passes;
  return after("freeze", text, {"y"});
}

TEST(Freeze, TurnsRefAndResourceVariablesIntoConstants) {
  const std::string frozen = expect_frozen_y(R"(
ref = VariableV2() dtype=float32 shape=<2> _initial_value=float32<2>[3,4]
read = ReadVariableOp(v) dtype=float32
y = AddN(x, read, ref, ref))",
                                             "float32<2>[107,210]");
  EXPECT_THAT(frozen, AllOf(Not(HasSubstr("Var")), Not(HasSubstr("Snapshot"))));
}

TEST(Freeze, GivesEachCallItsOwnVariable) {
  const std::string frozen = expect_frozen_y(R"(
first = StatefulPartitionedCall(v, x) f=@pass_on Tout=[float32]
y = StatefulPartitionedCall(w, first) f=@pass_on Tout=[float32])",
                                             "float32<2>[111,222]");
  EXPECT_THAT(frozen, AllOf(Not(HasSubstr("Var")), Not(HasSubstr("resource"))));
}

TEST(Freeze, FollowsAHandleIntoBranchesAndOutOfACall) {
  const std::string frozen = expect_frozen_y(R"(
function give_back {
  handle = _Arg() T=resource index=0
  result = _Retval(handle) index=0
}
again = StatefulPartitionedCall(v) f=@give_back Tout=[resource]
no = Const() value=bool<>[false]
y = If(no, again, x) then_branch=@add_variable else_branch=@pass_on Tout=[float32])",
                                             "float32<2>[101,202]");
  EXPECT_THAT(frozen, AllOf(Not(HasSubstr("Var")), Not(HasSubstr("resource"))));
}

TEST(Freeze, FollowsAHandleRoundALoop) {
  const std::string frozen = expect_frozen_y(R"(
function is_small {
  handle = _Arg() T=resource index=0
  x = _Arg() T=float32 index=1
  axis = Const() value=int32<>[0]
  largest = Max(x, axis)
  limit = Const() value=float32<>[205]
  test = Less(largest, limit)
  result = _Retval(test) index=0
}
function step {
  handle = _Arg() T=resource index=0
  x = _Arg() T=float32 index=1
  sum = StatefulPartitionedCall(handle, x) f=@add_variable Tout=[float32]
  same = _Retval(handle) index=0
  next = _Retval(sum) index=1
}
loop = While(v, x) cond=@is_small body=@step
read = ReadVariableOp(loop:0, ^loop) dtype=float32
y = AddV2(loop:1, read))",
                                             "float32<2>[104,208]");
  EXPECT_THAT(frozen, AllOf(Not(HasSubstr("Var")), Not(HasSubstr("resource"))));
}

TEST(Freeze, LeavesAVariableThatIsWrittenUnderAnyOfItsNames) {
  const std::string nodes = R"(
alias = VarHandleOp() dtype=float32 shape=<2> shared_name="v" _initial_value=float32<2>[1,2]
total = StatefulPartitionedCall(alias, x) f=@accumulate Tout=[float32]
read = ReadVariableOp(v, ^total) dtype=float32
y = StatefulPartitionedCall(w, read) f=@add_variable Tout=[float32])";
  EXPECT_THAT(expect_frozen_y(nodes, "float32<2>[111,222]"),
              AllOf(HasSubstr("v = VarHandleOp"), Not(HasSubstr("w = VarHandleOp"))));
  EXPECT_THAT(reasons("freeze", kRestoredVariables + nodes, {"y"}),
              HasSubstr("node 'step' (AssignAddVariableOp) may change it"));
}

TEST(Freeze, SaysWhyItDeclines) {
  const auto reason = [](const std::string& nodes) {
    return reasons("freeze", kRestoredVariables + nodes, {"y"});
  };
  EXPECT_EQ(reason("y = VariableV2() dtype=float32 shape=<>"), "it has no restored value\n");
  EXPECT_EQ(reason("y = Identity(v)"), "its handle is a result of the graph\n");
  EXPECT_EQ(reason("y = Mystery(v)"), "node 'y' (Mystery) may change it\n");
  EXPECT_THAT(reason(R"(
function left {
  a = _Arg() T=resource index=0
  b = _Arg() T=resource index=1
  result = _Retval(a) index=0
}
function right {
  a = _Arg() T=resource index=0
  b = _Arg() T=resource index=1
  result = _Retval(b) index=0
}
chosen = If(x, v, w) then_branch=@left else_branch=@right Tout=[resource]
y = ReadVariableOp(chosen) dtype=float32)"),
              HasSubstr("node 'chosen' (If) chooses between it and another resource"));
}

TEST(Freeze, HeedsTheOtherRunsOfASession) {
  const Module module = parse(kRestoredVariables + R"(
train = StatefulPartitionedCall(v, x) f=@accumulate Tout=[float32]
y = ReadVariableOp(v) dtype=float32)");
  const NamedTensors feeds = {{"x", tensor("float32<2>[100,200]")}};

  const Session trained(module, {.passes = "freeze,fast"});
  trained.run({}, feeds, {"train"});
  EXPECT_EQ(trained.run({"y"})[0], tensor("float32<2>[101,202]"));
  trained.run({}, feeds, {"train"});
  EXPECT_EQ(trained.run({"y"})[0], tensor("float32<2>[201,402]"));

  const Session frozen(module, {.passes = "freeze,fast"});
  EXPECT_EQ(frozen.run({"y"})[0], tensor("float32<2>[1,2]"));
  EXPECT_THAT(error_of([&] { frozen.run({}, feeds, {"train"}); }),
              AllOf(HasSubstr("made variable 'v' a constant"), HasSubstr("node 'step'")));
}

TEST(Freeze, IsInNoPreset) {
  EXPECT_THAT(after("fast", kRestoredVariables + "y = ReadVariableOp(v) dtype=float32", {"y"}),
              HasSubstr("VarHandleOp"));
}

}  // namespace
}  // namespace headrace
