#include <fmt/format.h>

#include "test/cuda/device/gpu_test.h"

namespace headrace {
namespace {

using ControlFlow = GpuTest;

const Type kRow = {DType::kFloat32, {100}};

/// `v = v * w + x`, with `w` and `x` handed on, for as long as `test` sets `go`.
std::string loop_while(const std::string& test, const std::string& step = "next_v = AddV2(p, x)") {
  const std::string arguments = R"(
  i = _Arg() T=int32 index=0
  v = _Arg() T=float32 index=1
  w = _Arg() T=float32 index=2
  x = _Arg() T=float32 index=3
  )";
  return fmt::format(R"(
x = Placeholder() dtype=float32
zero = Const() value=int32<>[0]
w = Const() value=float32<100>[1.5]
a = Neg(x)
b = Abs(x)
loop = While(zero, b, w, a) cond=@test body=@step
y = Sub(loop:1, a)
count = Identity(loop:0)
function test {{{0}{1}
  verdict = _Retval(go) index=0
}}
function step {{{0}one = Const() value=int32<>[1]
  next_i = AddV2(i, one)
  p = Mul(v, w)
  {2}
  same_x = Identity(x)
  r0 = _Retval(next_i) index=0
  r1 = _Retval(next_v) index=1
  r2 = _Retval(w) index=2
  r3 = _Retval(same_x) index=3
}}
function negate {{
  x = _Arg() T=float32 index=0
  y = Neg(x)
  result = _Retval(y) index=0
}}
function keep {{
  x = _Arg() T=float32 index=0
  result = _Retval(x) index=0
}}
function constant {{
  x = _Arg() T=float32 index=0
  y = Const() value=float32<100>[7]
  result = _Retval(y) index=0
}})",
                     arguments, test, step);
}

constexpr const char* kSixTimes = "n = Const() value=int32<>[6]\ngo = Less(i, n)";

TEST_F(ControlFlow, ALoopThatCountsStaysOnTheDeviceAndIsReplayed) {
  expect_as_on_cpu(loop_while(kSixTimes), {"y", "count"}, {{"x", kRow}});
  if (!emulator()) return;
  const Callable loop =
      Session(parse(loop_while(kSixTimes)), on_gpu("none")).prepare({{"x"}, {"y"}});
  const Tensor x = random_tensor(kRow.dtype, kRow.shape);
  emulator()->graph_launches = 0;
  for (int run = 0; run < kRunsToReplay; ++run) {
    emulator()->uploaded_bytes = emulator()->downloaded_bytes = 0;
    loop({x});
    EXPECT_EQ(emulator()->uploaded_bytes, x.byte_size());
    EXPECT_EQ(emulator()->downloaded_bytes, x.byte_size());
  }
  EXPECT_GT(emulator()->graph_launches, 0);
}

TEST_F(ControlFlow, ALoopWaitsForAConditionThatTheDeviceComputes) {
  expect_as_on_cpu(loop_while(R"(axis = Const() value=int32<>[0]
most = Max(v, axis)
limit = Const() value=float32<>[1000]
go = Less(most, limit))"),
                   {"y", "count"}, {{"x", kRow}});
}

TEST_F(ControlFlow, BranchesMayGiveTheirResultOnEitherSide) {
  expect_as_on_cpu(loop_while(kSixTimes, R"(three = Const() value=int32<>[3]
which = FloorMod(i, three)
picked = Case(which, p) branches=[@negate,@keep,@constant] Tout=[float32]
axis = Const() value=int32<>[0]
least = Min(picked, axis)
bound = Const() value=float32<>[0]
is_low = Less(least, bound)
flipped = If(is_low, picked) then_branch=@negate else_branch=@keep Tout=[float32]
next_v = AddV2(flipped, x))"),
                   {"y"}, {{"x", kRow}});
}

TEST_F(ControlFlow, ALoopGoesThroughTheHostForOpsWithoutAKernel) {
  expect_as_on_cpu(loop_while(kSixTimes, R"(text = SerializeTensor(p)
parsed = ParseTensor(text) out_type=float32
next_v = AddV2(parsed, x))"),
                   {"y"}, {{"x", kRow}});
}

TEST_F(ControlFlow, AnErrorInALoopNamesItsNode) {
  const Session session(parse(loop_while(kSixTimes, R"(whole = Cast(p) DstT=int32
quotient = FloorDiv(whole, i)
next_v = Cast(quotient) DstT=float32)")),
                        on_gpu("none"));
  EXPECT_THAT(error_of([&] { session.run({"y"}, {{"x", tensor("float32<100>[2]")}}); }),
              AllOf(HasSubstr("'quotient'"), HasSubstr("division by zero")));
}

}  // namespace
}  // namespace headrace
