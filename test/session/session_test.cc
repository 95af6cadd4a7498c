#include <thread>

#include "test/support/helpers.h"

namespace headrace {
namespace {

TEST(Session, RunsOnlyWhatIsNeeded) {
  const Session session(parse(R"(
audio = Placeholder() dtype=string
features = DecodeFilm(audio)
y = Neg(features) T=float32)"));
  EXPECT_EQ(session.run({"y"}, {{"features", Tensor::scalar(2.0F)}})[0], Tensor::scalar(-2.0F));
  EXPECT_THAT(error_of([&] { session.run({"y"}, {{"audio", tensor("string<>[\"\"]")}}); },
                       ErrorCode::kUnimplemented),
              HasSubstr("node 'features' needs op 'DecodeFilm'"));
}

TEST(Session, ChecksFeedsAndNames) {
  const Session session(parse(
      "scope/x = Placeholder() dtype=float32 shape=<?,2>\nsize = Rank(scope/x)\nend = NoOp()"));
  const auto feeding = [&](const char* name, const char* value) {
    return error_of([&] { session.run({"size"}, {{name, tensor(value)}}); });
  };
  EXPECT_THAT(feeding("scope/x", "float64<1,2>[1]"),
              HasSubstr("'scope/x' is float64[1,2], but float32[?,2] is needed"));
  EXPECT_THAT(feeding("scope/x", "float32<2>[1]"), HasSubstr("is float32[2]"));
  EXPECT_THAT(feeding("x", "float32<1,2>[1]"), HasSubstr("did you mean 'scope/x'?"));
  EXPECT_THAT(error_of([&] { session.run({"size"}); }),
              HasSubstr("missing feed for placeholder 'scope/x'"));
  EXPECT_THAT(error_of([&] { session.run({"end"}); }), HasSubstr("run it as a target"));
  for (const char* name : {"", ":3", "size:1"})
    error_of([&] { session.run({name}); }, ErrorCode::kNotFound);
  EXPECT_THAT(error_of([&] { session.prepare({{"scope/x", "scope/x:0"}, {"size"}}); }),
              HasSubstr("fed twice"));
  EXPECT_THAT(error_of([&] { Session(session.module(), {.inter_op_threads = -1}); }),
              HasSubstr("thread count"));
}

TEST(Session, CachesAPlanPerSignature) {
  const Session session(parse("a = Const() value=int32<>[1]\nb = Neg(a)"));
  const auto plan_of = [&](const char* fetch) {
    return &session.prepare({.fetches = {fetch}}).pass_report();
  };
  EXPECT_EQ(plan_of("b"), plan_of("b"));
  EXPECT_NE(plan_of("b"), plan_of("a"));
}

TEST(Variables, RunAsTensorFlowWritesThem) {
  for (const char* passes : {"none", "default"}) {
    const Session session(load_module(source_path("test/data/variables.pb")), {.passes = passes});
    for (const char* step : {"ref_step", "resource_step"})
      error_of([&] { session.run({step}); }, ErrorCode::kFailedPrecondition);
    session.run({}, {}, {"init"});
    for (const char* step : {"ref_step", "resource_step"}) {
      EXPECT_EQ(session.run({step})[0], tensor("float32<2>[4,6]"));
      EXPECT_EQ(session.run({step})[0], tensor("float32<2>[6,8]"));
    }
    EXPECT_EQ(session.run({"ref"})[0], tensor("float32<2>[3,4]"));
  }
}

TEST(Variables, AReadIsASnapshot) {
  const Module module = parse(R"(
v = VariableV2() dtype=float32 shape=<99>
ones = Const() value=float32<99>[1]
init = Assign(v, ones)
old = Identity(v)
bump = AssignAdd(v, ones, ^old)
late = Neg(old, ^bump)
fresh = Neg(v, ^bump))");
  for (const Module& form : {module, optimize(module)}) {
    for (const char* passes : {"none", "default"}) {
      const Session session(form, {.passes = passes});
      for (int round = 0; round < 2; ++round) {
        session.run({}, {}, {"init"});
        EXPECT_THAT(session.run({"late", "fresh"}),
                    ElementsAre(tensor("float32<99>[-1]"), tensor("float32<99>[-2]")));
      }
    }
  }
}

TEST(Variables, RefuseValuesOfAnotherShape) {
  const Session session(parse(R"(
x = Placeholder() dtype=int32
v = VariableV2() dtype=int32 shape=<2>
set = Assign(v, x)
add = AssignAdd(v, x))"));
  EXPECT_THAT(error_of([&] { session.run({"set"}, {{"x", Tensor::scalar(1)}}); }),
              HasSubstr("variable 'v' has shape [2]"));
  session.run({"set"}, {{"x", tensor("int32<2>[1]")}});
  EXPECT_THAT(error_of([&] { session.run({"add"}, {{"x", tensor("int32<3>[1]")}}); }),
              HasSubstr("node 'add'"));
}

TEST(Variables, ConcurrentUpdatesAddUpExactly) {
  const Session session(parse(R"(
v = VarHandleOp() dtype=int64 shared_name="total"
alias = VarHandleOp() dtype=int64 shared_name="total"
ones = Const() value=int64<50000>[1]
init = AssignVariableOp(v, ones)
a = AssignAddVariableOp(v, ones)
b = AssignAddVariableOp(alias, ones)
read = ReadVariableOp(v) dtype=int64)"),
                        {.inter_op_threads = 4});
  session.run({}, {}, {"init"});
  {
    std::vector<std::jthread> clients(20);
    for (std::jthread& client : clients) {
      client = std::jthread([&] {
        for (int i = 0; i < 25; ++i) session.run({"read"}, {}, {"a", "b"});
      });
    }
  }
  EXPECT_EQ(session.run({"read"})[0], tensor("int64<50000>[1001]"));
}

TEST(Optimize, KeepsTheNamesOfFeedsFetchesAndTargets) {
  const Module module = parse(R"(
a = Const() value=int32<>[1]
b = Const() value=int32<>[2]
fed = Neg(a)
both = IdentityN(a, b)
sum = AddV2(fed, b)
same = Identity(sum)
unused = Abs(sum))");
  const Session session(optimize(module, {{"fed"}, {"both:1"}, {"same"}}), {.passes = "none"});
  EXPECT_THAT(session.run({"both:1", "same"}, {{"fed", Tensor::scalar(5)}}),
              ElementsAre(Tensor::scalar(2), Tensor::scalar(7)));
  EXPECT_EQ(session.module().graph.find("unused"), nullptr);
}

TEST(Optimize, KeepsWhatASerializedResultWaitsFor) {
  const Module module = parse(R"(
zero = Const() value=int32<>[0]
bad = Div(zero, zero)
y = Identity(zero, ^bad)
result = _Retval(y) index=0)");
  EXPECT_THAT(error_of([&] { Session(optimize(module)).run({"result"}); }),
              HasSubstr("division by zero"));
}

TEST(Session, AFedNodeStillRunsForThoseThatWaitForIt) {
  const Session session(parse(R"(
v = VariableV2() dtype=int32
one = Const() value=int32<>[1]
set = Assign(v, one)
y = Identity(one, ^set)
z = AddV2(v, y, ^y))"));
  EXPECT_EQ(session.run({"z"}, {{"y", Tensor::scalar(10)}})[0], Tensor::scalar(11));
}

TEST(Session, WhatIsUnsupportedFailsOnlyARunThatNeedsIt) {
  const Session session(parse(R"(
x = Const() value=float32<1,1,1,2>[1]
depthwise = MaxPool(x) ksize=[1,1,1,2] strides=[1,1,1,2] padding="VALID"
huge = MaxPool(x) ksize=[1,2000000000,2000000000,1] strides=[1,1,1,1] padding="SAME")"));
  EXPECT_EQ(session.run({"huge"}), session.run({"x"}));
  error_of([&] { session.run({"depthwise"}); }, ErrorCode::kUnimplemented);
}

}  // namespace
}  // namespace headrace
