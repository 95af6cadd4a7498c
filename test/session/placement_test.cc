#include "session/placement/placement.h"

#include <set>

#include <fmt/format.h>

#include "ops/runtime/product_marks.h"
#include "passes/pipeline.h"
#include "session/binding.h"
#include "test/support/helpers.h"

namespace headrace {
namespace {

/// Has kernels for a few ops, and no device.
class FakeAccelerator final : public Accelerator {
 public:
  bool has_kernel(std::string_view op) const override {
    static const std::set<std::string_view> kOps = {
        "AddV2", "AssignAddVariableOp", "Cast",    "Identity", "Mul",
        "Neg",   "ReadVariableOp",      "Reshape", "Sum"};
    return kOps.contains(op);
  }
  std::string obstacle(const Module& /*module*/, const Node& node) const override {
    return has_kernel(node.op) ? "" : "no kernel for " + node.op;
  }
  bool reads_on_host(const Node& node, int input) const override {
    return input == 1 && (node.op == "Sum" || node.op == "Reshape");
  }
  bool only_forwards(const Node& node) const override {
    return node.op == "Identity" || node.op == "Reshape";
  }
  bool rounds_as_host(const Node& /*node*/) const override { return true; }

  std::string start() override { throw std::logic_error(kNeedsNoDevice); }
  Tensor borrow(DType, const Shape&, const void*, int, std::shared_ptr<void>) override {
    throw std::logic_error(kNeedsNoDevice);
  }
  Tensor to_device(const Tensor&) override { throw std::logic_error(kNeedsNoDevice); }
  void retire(Tensor) override { throw std::logic_error(kNeedsNoDevice); }
  Kernel make_kernel(const KernelSetup&, const Device&, const DeviceStep&, bool) override {
    throw std::logic_error(kNeedsNoDevice);
  }
  std::unique_ptr<DeviceRunner> make_runner(const DevicePlanFacts&, ResourceManager&) override {
    throw std::logic_error(kNeedsNoDevice);
  }

 private:
  static constexpr const char* kNeedsNoDevice = "placement must need no device";
};

/// A graph whose `y` is fetched, with the float32 feed `x` and any others.
struct Placed {
  explicit Placed(const std::string& nodes, std::vector<std::string> feeds = {"x"})
      : module(bind_signature(parse("x = Placeholder() dtype=float32\n" + nodes),
                              {std::move(feeds), {"y"}})
                   .module) {
    PassHooks hooks;
    hooks.on_event = [&](const PassEvent& event) { reasons[event.node] = event.detail; };
    placement = place(module, FakeAccelerator(), hooks);
    verify(module);
  }

  const DeviceStep* step(const std::string& name) const {
    return placement.step_of(module.graph.node(name));
  }
  /// The names of the values that an op copies.
  std::multiset<std::string> copied_by(const char* op) const {
    std::multiset<std::string> names;
    for (const Node* node : module.graph.nodes()) {
      if (node->op == op) names.insert(node->inputs[0].node->name);
    }
    return names;
  }

  Module module;
  Placement placement;
  std::map<std::string, std::string> reasons;
};

TEST(Placement, CopiesAFeedOnceAndLeavesResultsWhereTheyAre) {
  const Placed placed("a = Neg(x)\ny = AddV2(a, x)");
  EXPECT_TRUE(placed.step("a") && placed.step("y"));
  EXPECT_THAT(placed.copied_by(kToDeviceOp), ElementsAre("x"));
  EXPECT_THAT(placed.copied_by(kToHostOp), ElementsAre());
  EXPECT_TRUE(placed.placement.facts.is_replayable);
  EXPECT_FALSE(placed.placement.facts.has_effects);
}

TEST(Placement, KeepsShapeArithmeticOnTheHost) {
  const Placed placed(R"(
a = Neg(x)
shape = Shape(a)
one = Const() value=int32<>[1]
same = Mul(shape, one)
b = Reshape(a, same)
y = Neg(b))");
  EXPECT_FALSE(placed.step("shape") || placed.step("same"));
  EXPECT_THAT(placed.reasons.at("same"), HasSubstr("shape arithmetic"));
  EXPECT_TRUE(placed.step("b"));
  EXPECT_THAT(placed.copied_by(kToHostOp), ElementsAre());
  EXPECT_TRUE(placed.placement.facts.is_replayable);
}

TEST(Placement, FallsBackToTheHostAndSaysWhy) {
  const Placed placed(
      "a = Neg(x)\nb = Exp(a)\nc = Sin(a)\nd = Identity(c)\ne = Cos(d)\ny = Mul(b, e)");
  EXPECT_FALSE(placed.step("b") || placed.step("c") || placed.step("d"));
  EXPECT_EQ(placed.reasons.at("b"), "it runs on the CPU: no kernel for Exp");
  EXPECT_THAT(placed.copied_by(kToHostOp), ElementsAre("a"));
  EXPECT_THAT(placed.copied_by(kToDeviceOp), ElementsAre("b", "e", "x"));
  EXPECT_FALSE(placed.placement.facts.is_replayable);
}

TEST(Placement, CopiesAConstantOnceForAllRunsEvenBehindAnIdentity) {
  const Placed placed(
      "c = Const() value=float32<99>[2]\nread = Identity(c)\na = Mul(x, read)\ny = AddV2(a, c)");
  EXPECT_THAT(placed.copied_by(kToDeviceOp), ElementsAre("c", "x"));
  EXPECT_EQ(placed.reasons.at("c/to_device"), "a copy to the GPU, once");
  EXPECT_THAT(placed.step("y")->waits, ElementsAre());
}

TEST(Placement, FedAxesMayComeFromEitherSideAndPreventReplays) {
  const Placed placed("axes = Placeholder() dtype=int32\ny = Sum(x, axes)", {"x", "axes"});
  EXPECT_THAT(placed.copied_by(kToHostOp), ElementsAre("axes"));
  EXPECT_FALSE(placed.placement.facts.is_replayable);
}

TEST(Placement, PutsBranchesOnStreamsOfTheirOwnAndWaitsOnlyBetweenThem) {
  const Placed placed("a = Neg(x)\nb = Neg(x)\nc = Neg(b)\ny = AddV2(a, c)");
  EXPECT_NE(placed.step("a")->stream, placed.step("b")->stream);
  EXPECT_EQ(placed.step("c")->stream, placed.step("b")->stream);
  EXPECT_EQ(placed.step("y")->stream, placed.step("a")->stream);
  EXPECT_THAT(placed.step("c")->waits, ElementsAre());
  EXPECT_GE(placed.step("c")->signal, 0);
  EXPECT_THAT(placed.step("y")->waits, ElementsAre(placed.step("c")->signal));
}

TEST(Placement, KeepsEffectsOnStreamZero) {
  const std::string variable = "v = VarHandleOp() dtype=float32\na = Neg(x)\nb = Neg(x)\n";
  EXPECT_FALSE(
      Placed(variable + "y = ReadVariableOp(v) dtype=float32").placement.facts.has_effects);
  const Placed placed(variable + "add = AssignAddVariableOp(v, b)\ny = Neg(a, ^add)");
  EXPECT_EQ(placed.step("add")->stream, 0);
  EXPECT_THAT(placed.step("add")->waits, ElementsAre(placed.step("b")->signal));
  EXPECT_TRUE(placed.placement.facts.has_effects && placed.placement.facts.is_replayable);
  const Placed on_host(
      variable + "c = Const() value=float32<>[1]\nset = AssignVariableOp(v, c)\ny = Neg(a, ^set)");
  EXPECT_FALSE(on_host.placement.facts.is_replayable);
}

/// Doubles `x` while a counter is under the bound, or by `test` of the sum.
std::string doubling_loop(const std::string& bound, const std::string& test = "Less(i, n)") {
  const std::string arguments = R"(
  i = _Arg() T=int32 index=0
  n = _Arg() T=int32 index=1
  v = _Arg() T=float32 index=2
  w = _Arg() T=float32 index=3
  )";
  return fmt::format(R"(
n = {0}
zero = Const() value=int32<>[0]
weights = Const() value=float32<99>[2]
loop = While(zero, n, x, weights) cond=@test body=@step
y = Neg(loop:2)
function test {{{1}go = {2}
  verdict = _Retval(go) index=0
}}
function step {{{1}one = Const() value=int32<>[1]
  next = AddV2(i, one)
  doubled = Mul(v, w)
  same = Identity(w)
  r0 = _Retval(next) index=0
  r1 = _Retval(n) index=1
  r2 = _Retval(doubled) index=2
  r3 = _Retval(same) index=3
}})",
                     bound, arguments, test);
}

TEST(Placement, PutsALoopsWorkOnTheDeviceAndItsCounterOnTheHost) {
  const Placed placed(doubling_loop("Const() value=int32<>[3]"));
  EXPECT_EQ(placed.reasons.at("doubled"), "the GPU, stream 0");
  EXPECT_THAT(placed.reasons.at("next"), HasSubstr("shape arithmetic"));
  EXPECT_THAT(placed.copied_by(kToDeviceOp), ElementsAre("loop", "weights", "x"));
  EXPECT_TRUE(placed.placement.facts.is_replayable);
}

TEST(Placement, ReadsALoopsFedBoundOnce) {
  const Placed placed(doubling_loop("Placeholder() dtype=int32 shape=<>"), {"x", "n"});
  EXPECT_THAT(placed.copied_by(kToHostOp), ElementsAre("n"));
  EXPECT_THAT(placed.reasons.at("go"), HasSubstr("shape arithmetic"));
}

TEST(Placement, FetchesAConditionThatTheDeviceComputes) {
  const Placed placed(doubling_loop("Const() value=int32<>[3]", "Cast(v) DstT=bool"));
  EXPECT_EQ(placed.reasons.at("go/to_host"), "a copy from the GPU, stream 0");
  EXPECT_FALSE(placed.placement.facts.is_replayable);
}

std::vector<std::string> names_of_passes(const std::vector<Pipeline::Item>& items) {
  std::vector<std::string> names;
  for (const Pipeline::Item& item : items) {
    if (item.pass) names.push_back(item.pass->name);
    for (const std::string& name : names_of_passes(item.group)) names.push_back(name);
  }
  return names;
}

TEST(GpuPresets, LeaveOutEpiloguesAndAllowTf32OnlyWhenFast) {
  const auto has = [](const char* preset, bool is_for_gpu, const char* pass) {
    return std::ranges::count(
               names_of_passes(Pipeline::parse(preset, pass_registry(), is_for_gpu).items), pass) >
           0;
  };
  for (const char* preset : {"default", "fast"}) {
    EXPECT_TRUE(has(preset, false, "epilogue_fusion"));
    EXPECT_FALSE(has(preset, true, "epilogue_fusion"));
    EXPECT_TRUE(has(preset, true, "elementwise_fusion"));
    EXPECT_FALSE(has(preset, false, "tf32"));
  }
  EXPECT_TRUE(has("fast", true, "tf32"));
  EXPECT_FALSE(has("default", true, "tf32"));
  EXPECT_FALSE(has("fast,-tf32", true, "tf32"));
}

TEST(Tf32, MarksOnlyFloat32Products) {
  const auto is_marked = [](const std::string& dtype, const std::string& op) {
    const Module module = parse("x = Placeholder() dtype=" + dtype + "\ny = " + op + "(x, x)");
    return text_of(optimize(module, {}, "tf32")).find(kTf32Attr) != std::string::npos;
  };
  EXPECT_TRUE(is_marked("float32", "MatMul"));
  EXPECT_FALSE(is_marked("float64", "MatMul"));
  EXPECT_FALSE(is_marked("float32", "Mul"));
}

}  // namespace
}  // namespace headrace
