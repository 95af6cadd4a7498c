#include <thread>

#include <fmt/format.h>

#include "test/passes/rewrites.h"

namespace headrace {
namespace {

constexpr std::array kWithAndWithoutInlining = {"none", "inline", "default", "default,-inline"};

/// Whether, after the passes, the node `later` can only start once `earlier` has finished.
bool is_ordered(const std::string& text, const std::string& earlier, const std::string& later) {
  const Graph graph = optimize(parse(text), {}, "default,-elementwise_fusion").graph;
  return graph.reachable_from(std::array{&graph.node(later)})[graph.node(earlier).id];
}

TEST(Inline, CopiesNestedBodiesWithoutControlEdges) {
  EXPECT_EQ(after("inline,dead_code", R"(
x = Placeholder() dtype=float32 shape=<3>
a = Abs(x)
y = StatefulPartitionedCall(a) f=@outer Tout=[float32]
function outer {
  p = _Arg() T=float32 index=0
  c = PartitionedCall(p, p) f=@inner Tout=[float32]
  unused = Neg(p)
  e = Exp(c)
  r = _Retval(e) index=0
}
function inner {
  p = _Arg() T=float32 index=0
  q = _Arg() T=float32 index=1
  m = Mul(p, q)
  r = _Retval(m) index=0
})"),
            R"(
x = Placeholder() dtype=float32 shape=<3>
a = Abs(x)
y/c = Mul(a, a)
y = Exp(y/c)
)");
}

constexpr const char* kCounter = R"(
v = VarHandleOp() dtype=int32
w = VarHandleOp() dtype=int32
x = Placeholder() dtype=int32
one = Const() value=int32<>[1]
init = AssignVariableOp(v, one)
a = PartitionedCall(v, x, ^init) f=@count Tout=[int32,int32]
b = PartitionedCall(v, x, ^init) f=@count Tout=[int32,int32]
store = AssignVariableOp(w, a:1)
y = ReadVariableOp(v, ^a, ^b) dtype=int32
function count {
  handle = _Arg() T=resource index=0
  step = _Arg() T=int32 index=1
  add = AssignAddVariableOp(handle, step)
  minus = Neg(step)
  r = _Retval(step) index=0
  s = _Retval(minus) index=1
})";

TEST(Inline, KeepsEffectsBetweenWhatCameBeforeAndAfterTheCall) {
  EXPECT_THAT(after("default", kCounter), Not(HasSubstr("PartitionedCall")));
  EXPECT_TRUE(is_ordered(kCounter, "init", "a/add"));
  EXPECT_TRUE(is_ordered(kCounter, "a/add", "store"));
  EXPECT_TRUE(is_ordered(kCounter, "b/add", "y"));
  EXPECT_FALSE(is_ordered(kCounter, "b/add", "store"));
  for (const char* passes : kWithAndWithoutInlining)
    EXPECT_EQ(y_after(passes, kCounter, {{"x", Tensor::scalar(10)}}), Tensor::scalar(21)) << passes;
}

TEST(Inline, KeepsTheOrderOfTheBodysEffectsAndTheIdentityOfItsVariables) {
  const std::string text = R"(
first = StatefulPartitionedCall() f=@reset Tout=[]
a = StatefulPartitionedCall(^first) f=@next Tout=[int32]
y = StatefulPartitionedCall(^a) f=@next Tout=[int32]
function reset {
  total = VarHandleOp() dtype=int32
  five = Const() value=int32<>[5]
  set = AssignVariableOp(total, five)
}
function next {
  total = VarHandleOp() dtype=int32
  one = Const() value=int32<>[1]
  add = AssignAddVariableOp(total, one)
  read = ReadVariableOp(total) dtype=int32
  r = _Retval(read) index=0
})";
  EXPECT_THAT(after("default", text), Not(HasSubstr("PartitionedCall")));
  for (const char* passes : kWithAndWithoutInlining)
    EXPECT_EQ(y_after(passes, text), Tensor::scalar(7)) << passes;
}

TEST(Inline, KeepsErrorsThatNoUsedResultDependsOn) {
  const std::string head = "x = Placeholder() dtype=int32\nbad = Div(x, x)\n";
  const std::string body = R"(
y = Identity(c)
function f {
  p = _Arg() T=int32 index=0
  q = _Arg() T=int32 index=1
  r = _Retval(p) index=0
  d = Div(p, p)
)";
  for (const std::string& text :
       {head + "c = PartitionedCall(x, bad) f=@f Tout=[int32]" + body + "}",
        head + "c = PartitionedCall(x, x) f=@f Tout=[int32,int32]" + body +
            "s = _Retval(d) index=1\n}",
        head + "c = PartitionedCall(x, x) f=@f Tout=[int32]" + body + "t = _Target(^d)\n}"}) {
    EXPECT_THAT(after("default", text, {"y"}), Not(HasSubstr("PartitionedCall")));
    for (const char* passes : kWithAndWithoutInlining) {
      EXPECT_EQ(y_after(passes, text, {{"x", Tensor::scalar(3)}}), Tensor::scalar(3));
      EXPECT_THAT(error_of([&] { y_after(passes, text, {{"x", Tensor::scalar(0)}}); }),
                  HasSubstr("division by zero"))
          << passes << text;
    }
  }
}

TEST(Inline, KeepsErrorsBetweenTheWritesAroundTheCall) {
  const std::string text = R"(
v = VarHandleOp() dtype=int32
x = Placeholder() dtype=int32
before = AssignVariableOp(v, x)
c = PartitionedCall(x, ^before) f=@f Tout=[int32,int32]
later = AssignVariableOp(v, c)
y = Neg(c:1)
function f {
  p = _Arg() T=int32 index=0
  d = Div(p, p)
  r = _Retval(p) index=0
  s = _Retval(d) index=1
})";
  EXPECT_TRUE(is_ordered(text, "before", "c/d"));
  EXPECT_TRUE(is_ordered(text, "c/d", "later"));
}

TEST(Inline, KeepsTheCheckOfAnArgumentsShape) {
  const std::string rest = R"(
y = PartitionedCall(x) f=@f Tout=[int32]
function f {
  p = _Arg() T=int32 index=0 shape=<2>
  n = Size(p)
  r = _Retval(n) index=0
})";
  EXPECT_THAT(after("inline", "x = Placeholder() dtype=int32 shape=<2>" + rest),
              Not(HasSubstr("EnsureShape")));
  const std::string text = "x = Placeholder() dtype=int32" + rest;
  EXPECT_THAT(after("inline", text), HasSubstr("EnsureShape"));
  for (const char* passes : kWithAndWithoutInlining) {
    EXPECT_EQ(y_after(passes, text, {{"x", tensor("int32<2>[4,5]")}}), Tensor::scalar(2));
    EXPECT_THAT(error_of([&] { y_after(passes, text, {{"x", tensor("int32<3>[4]")}}); }),
                HasSubstr("[2] is needed"));
  }
}

TEST(Inline, DeclinesWithAReason) {
  const auto graph = [](const std::string& call, const std::string& value) {
    return fmt::format(
        "x = Placeholder() dtype=int32 shape=<3>\ny = PartitionedCall(x) f=@f {}\nfunction f {{\n"
        "p = _Arg() T=int32 index=0\n{}\nr = _Retval(v) index=0 T=int32\n}}",
        call, value);
  };
  for (const auto& [call, value, reason] : std::vector<std::array<std::string, 3>>{
           {"Tout=[int32] _noinline=true", "v = Neg(p)", "_noinline"},
           {"Tout=[int32]", "v = PartitionedCall(p) f=@f Tout=[int32]", "recursive"},
           {"Tout=[float32]", "v = Neg(p)", "signature"},
           {"Tout=[int32]", "v = Mystery(p)", "Mystery"},
           {"Tout=[int32]", "c = Const() value=int32<2>[1,2]\nv = Mul(p, c)", "do not broadcast"},
           {"Tout=[int32]",
            "v = Neg(p)\nidle = PartitionedCall(p) f=@g Tout=[int32]\n}\nfunction g {\n"
            "p = _Arg() T=int32 index=0\nv = Div(p, p)",
            "nothing waits"}}) {
    EXPECT_THAT(reasons("inline", graph(call, value)), HasSubstr(reason));
  }
  const NamedTensors feeds = {{"x", tensor("int32<3>[1]")}};
  EXPECT_THAT(error_of([&] { y_after("none", graph("Tout=[float32]", "v = Neg(p)"), feeds); }),
              HasSubstr("is int32, but the call expects float32"));
  EXPECT_THAT(error_of([&] { y_after("none", graph("Tout=[int32,int32]", "v = Neg(p)"), feeds); }),
              HasSubstr("has 1 results, but the call expects 2"));
}

TEST(Inline, MatchesTensorFlowOnItsOwnCalls) {
  for (const char* passes : kWithAndWithoutInlining) expect_recorded_results("calls.pb", passes);
  const Module module = load_module(source_path("test/data/calls.pb"));
  EXPECT_THAT(text_of(module), HasSubstr("StatefulPartitionedCall("));
  EXPECT_THAT(text_of(optimize(module, {.fetches = {"got_1"}})),
              Not(HasSubstr("PartitionedCall(")));
}

TEST(Inline, BoundsGrowth) {
  std::string text = "x = Placeholder() dtype=int32\ny = PartitionedCall(x) f=@f40 Tout=[int32]\n";
  text += "function f0 {\np = _Arg() T=int32 index=0\nb = Neg(p)\nr = _Retval(b) index=0\n}\n";
  for (int i = 1; i <= 40; ++i) {
    text += fmt::format(
        "function f{0} {{\np = _Arg() T=int32 index=0\na = PartitionedCall(p) f=@f{1} "
        "Tout=[int32]\n"
        "b = PartitionedCall(a) f=@f{1} Tout=[int32]\nr = _Retval(b) index=0\n}}\n",
        i, i - 1);
  }
  EXPECT_THAT(reasons("inline:max_nodes=200", text), HasSubstr("max_nodes"));
  const Module module = optimize(parse(text), {}, "repeat(inline:max_nodes=200)");
  for (const auto& entry : module.functions) EXPECT_LE(entry.second.body.size(), 200);
}

TEST(PartitionedCall, GivesEachThreadResultsOfItsOwnAndAllocatesNothingWhenWarm) {
  const Session session(parse(R"(
x = Placeholder() dtype=int32
y = PartitionedCall(x) f=@f Tout=[int32,int32]
function f {
  p = _Arg() T=int32 index=0
  n = Neg(p)
  r = _Retval(n) index=0
  s = _Retval(p) index=1
})"),
                        {.passes = "none", .inter_op_threads = 1});
  const Callable call = session.prepare({.feeds = {"x"}, .fetches = {"y:0", "y:1"}});
  const auto filled = [](int value) { return Tensor::of(std::vector(100, value)); };
  const auto call_often = [&](int first) {
    const std::vector<Tensor> kept = call({filled(first)});
    for (int i = first; i < first + 500; ++i)
      EXPECT_THAT(call({filled(i)}), ElementsAre(filled(-i), filled(i)));
    EXPECT_THAT(kept, ElementsAre(filled(-first), filled(first)));
  };
  {
    const std::array threads = {std::jthread(call_often, 0), std::jthread(call_often, 1000),
                                std::jthread(call_often, 2000)};
  }
  const std::array feeds = {Tensor::scalar(1)};
  std::vector<Tensor> results;
  call.run(feeds, results);
  EXPECT_EQ(count_allocations([&] { call.run(feeds, results); }), 0);
}

}  // namespace
}  // namespace headrace
