#include <fmt/format.h>

#include "test/support/helpers.h"

// Graphs that no ordinary program writes, each with the one right outcome.
namespace headrace {
namespace {

Tensor result_of_y(const std::string& text, const char* passes = "none") {
  return Session(parse(text), {.passes = passes}).run({"y"})[0];
}

std::string refusal_of(const std::string& text, ErrorCode code = ErrorCode::kInvalidArgument) {
  return error_of([&] { result_of_y(text); }, code);
}

TEST(OddGraphs, CannotMixDtypesUnderAnUnknownOne) {
  const std::string inputs = R"(
    a = Const() value=int8<4096>[1]
    b = Const() value=float64<4096>[1]
  )";
  for (const char* nodes :
       {"y = Less(a, b) T=dtype0", "c = Identity(a) T=dtype0\n y = Less(c, b) T=float64"})
    EXPECT_THAT(refusal_of(inputs + nodes, ErrorCode::kUnimplemented), HasSubstr("is not known"));
}

TEST(OddGraphs, CannotWrapADimensionAround) {
  const std::string huge = "x = Placeholder() dtype=float32 shape=<1,9223372036854775807,1,1>\n";
  EXPECT_THAT(refusal_of(huge + "axis = Const() value=int32<>[1]\n y = ConcatV2(x, x, axis)"),
              HasSubstr("too large"));
  EXPECT_THAT(
      refusal_of(huge + R"(y = MaxPool(x) ksize=[1,2,1,1] strides=[1,9,1,1] padding="SAME")"),
      HasSubstr("too large"));
}

TEST(OddGraphs, SpendNoTimeOnEmptyTensors) {
  const std::string inputs = R"(
    image = Const() value=float32<1048576,1048576,64,0>[]
    none = Const() value=float32<0,0>[]
    wide = Const() value=float32<0,70368744177664>[]
  )";
  const std::string pool = R"( ksize=[1,1,1,1] strides=[1,1,1,1] padding="SAME")";
  for (const std::string& op :
       {std::string("Softmax(image)"), std::string("MatMul(none, wide)"), "MaxPool(image)" + pool,
        "MaxPoolGrad(image, image, image)" + pool}) {
    const Session session(parse(fmt::format("{}y = {}", inputs, op)), {.passes = "none"});
    for (int run = 0; run < 3; ++run)  // weights are packed on their second use
      EXPECT_EQ(session.run({"y"})[0].size(), 0) << op;
  }
}

TEST(OddGraphs, CanBeCancelledWithinOneImageOrPixel) {
  const std::string inputs = R"(
    sizes = Const() value=int32<4>[1,1024,1024,1]
    image = Const() value=float32<1,1024,1024,1>[1]
    pixel = Const() value=float32<1,1,1,1048576>[1]
  )";
  for (const char* op :
       {R"(AvgPoolGrad(sizes, image) ksize=[1,1024,1024,1] strides=[1,1,1,1] padding="SAME")",
        "LRN(pixel) depth_radius=65536"}) {
    const Session session(parse(inputs + "y = " + op), {.passes = "none"});
    EXPECT_THAT(
        error_of([&] { session.run({"y"}, {}, {}, {[] { return true; }}); }, ErrorCode::kCancelled),
        HasSubstr("cancelled"));
  }
}

TEST(OddGraphs, NormalizeADeepPixelInParts) {
  constexpr std::int64_t kDepth = 2500;
  constexpr std::int64_t kRadius = 1100;
  const Tensor x = random_tensor(DType::kFloat32, {1, 1, 2, kDepth});
  const Tensor y = run_op("LRN", {x}, {{"depth_radius", kRadius}, {"beta", 1.0F}});
  const auto in = x.values<float>();
  for (std::int64_t i = 0; i < x.size(); ++i) {
    const std::int64_t pixel = i / kDepth * kDepth;
    float sum = 1;
    for (auto j = std::max(pixel, i - kRadius); j < std::min(pixel + kDepth, i + kRadius + 1); ++j)
      sum += in[j] * in[j];
    ASSERT_EQ(y.values<float>()[i], in[i] / sum) << i;
  }
}

TEST(OddGraphs, LoadIfTheyWouldRunOnFeeds) {
  EXPECT_EQ(result_of_y(R"(
              one = Const() value=float32<>[1]
              count = Const() value=uint32<>[2]
              y = LinSpace(one, one, count))"),
            tensor("float32<2>[1,1]"));
  EXPECT_EQ(result_of_y(R"(
              image = Const() value=float32<1,2,2,1>[1]
              boxes = Const() value=float32<0,7,2>[]
              none = Const() value=int32<0>[]
              indices = PlaceholderWithDefault(none) shape=<*>
              size = Const() value=int32<2>[2,3]
              y = CropAndResize(image, boxes, indices, size))")
                .shape(),
            (Shape{0, 2, 3, 1}));
}

TEST(OddGraphs, MayGiveSomeScalarsAsVectorsOfOne) {
  const std::string inputs = R"(
    zero = Const() value=int32<1>[0]
    one = Const() value=int32<1>[1]
    two = Const() value=int32<1>[2]
    y = )";
  for (const auto& [op, wanted] : {std::pair{"Fill(two, one)", "int32<2>[1,1]"},
                                   {"Range(zero, two, one)", "int32<2>[0,1]"},
                                   {"ConcatV2(one, two, zero)", "int32<2>[1,2]"},
                                   {"Concat(zero, one, two)", "int32<2>[1,2]"}})
    EXPECT_EQ(result_of_y(inputs + op), tensor(wanted)) << op;
}

TEST(OddGraphs, MayGiveAnElementShapeInInt64) {
  EXPECT_EQ(result_of_y(R"(
              rows = Const() value=float32<2,1>[3,4]
              shape = Const() value=int64<1>[1]
              one = Const() value=int32<>[1]
              list = TensorListFromTensor(rows, shape)
              y = TensorListGetItem(list, one, shape) element_dtype=float32)"),
            tensor("float32<1>[4]"));
}

TEST(OddGraphs, KeepTheErrorOfAShapeThatOverflows) {
  const Module module = parse(R"(
    x = Placeholder() dtype=float32 shape=<?,0>
    shape = Shape(x)
    one = Const() value=int32<1>[1]
    two = Const() value=int32<1>[2]
    y = StridedSlice(shape, one, two, one))");
  const Tensor huge(DType::kFloat32, {std::int64_t{1} << 31, 0});
  for (const char* passes : {"none", "default"})
    EXPECT_THAT(error_of([&] { Session(module, {passes}).run({"y"}, {{"x", huge}}); }),
                HasSubstr("does not fit"));
}

TEST(OddGraphs, CannotAskForHugeTables) {
  const std::string inputs = R"(
    audio = Const() value=float32<4,1>[0]
    spectrogram = Const() value=float32<1,1,9>[0]
    rate = Const() value=int32<>[16000]
    rows = Const() value=float32<1099511627776,0>[]
    queue = FIFOQueueV2() component_types=[float32]
  )";
  EXPECT_THAT(refusal_of(inputs + "y = AudioSpectrogram(audio) window_size=2147483647 stride=1"),
              HasSubstr("must be from 2 to 1048576"));
  EXPECT_THAT(
      refusal_of(inputs + "y = Mfcc(spectrogram, rate) filterbank_channel_count=2147483647"),
      HasSubstr("must be from 1 to 2048"));
  EXPECT_THAT(
      refusal_of(inputs + "put = QueueEnqueueManyV2(queue, rows)\n y = Identity(rate, ^put)",
                 ErrorCode::kResourceExhausted),
      HasSubstr("not 1099511627776"));
}

/// Runs `wrap`, which puts `inner` into a new container `outer`, so many times on `start`.
std::string nesting_loop(const std::string& dtype, const std::string& start,
                         const std::string& wrap, int times) {
  return fmt::format(R"(
    open = Const() value=int32<>[-1]
    count = Const() value=int32<>[{3}]
    start = {1}
    loop = While(count, start) cond=@more body=@wrap
    function more {{
      count = _Arg() T=int32 index=0
      inner = _Arg() T={0} index=1
      result = _Retval(count) index=0
    }}
    function wrap {{
      count = _Arg() T=int32 index=0
      inner = _Arg() T={0} index=1
      open = Const() value=int32<>[-1]
      left = AddV2(count, open)
      {2}
      first = _Retval(left) index=0
      second = _Retval(outer) index=1
    }}
  )",
                     dtype, start, wrap, times);
}

TEST(OddGraphs, CanNestContainersDeeperThanTheStack) {
  constexpr int kTimes = 100'000;
  const std::string list = "EmptyTensorList(open, open) element_dtype=variant";
  const std::string lists = nesting_loop(
      "variant", list, "empty = " + list + "\n outer = TensorListPushBack(empty, inner)", kTimes);
  EXPECT_EQ(result_of_y(lists + "y = TensorListLength(loop:1)"), Tensor::scalar(1));
  EXPECT_THAT(refusal_of(lists + "y = ZerosLike(loop:1)", ErrorCode::kResourceExhausted),
              HasSubstr("nested more than 64 deep"));

  const std::string stack = "StackV2(open) elem_type=resource";
  const std::string stacks = nesting_loop(
      "resource", stack, "outer = " + stack + "\n push = StackPushV2(outer, inner)", kTimes);
  EXPECT_EQ(result_of_y(stacks + "y = Identity(loop)"), Tensor::scalar(0));
}

/// `body` computes `y` from the function's argument `x`.
std::string fused_by_hand(const std::string& x, const std::string& shape, const std::string& body) {
  return fmt::format(R"(
    x = Const() value={1}
    y = _Fused(x) Tout=[{0}] f=@region output_shapes=[{2}]
    function region {{
      x = _Arg() T={0} index=0
      {3}
      result = _Retval(y) index=0
    }}
  )",
                     x.substr(0, x.find('<')), x, shape, body);
}

TEST(OddGraphs, CannotMisstateTheShapeOfAFusedResult) {
  for (const char* x : {"float32<>[1]", "float32<3>[1]"})
    EXPECT_THAT(refusal_of(fused_by_hand(x, "<2,2>", "y = Neg(x)")), HasSubstr("expects [2,2]"));
}

TEST(OddGraphs, CannotMisstateTheShapeOfAFusedArgument) {
  std::string text = fused_by_hand("float32<3>[1]", "<*>", "y = Neg(x)");
  text.insert(text.find("index=0"), "shape=<4> ");
  EXPECT_THAT(refusal_of(text), HasSubstr("float32[4] is needed"));
}

TEST(OddGraphs, CanPutAnythingInAFusedRegion) {
  EXPECT_EQ(result_of_y(fused_by_hand("float32<>[2]", "<>", R"(
              square = Square(x)
              y = Neg(square)
              c = Const() value=float32<1>[1]
              unused = AddV2(square, c))")),
            Tensor::scalar(-4.0F));
  EXPECT_EQ(
      result_of_y(fused_by_hand("float32<>[2]", "<>", "y = PlaceholderWithDefault(x) shape=<>")),
      Tensor::scalar(2.0F));
  const std::string text = R"(string<300>["too long to be held inline"])";
  EXPECT_EQ(result_of_y(fused_by_hand(text, "<300>", "y = Const() value=" + text)), tensor(text));
}

}  // namespace
}  // namespace headrace
