#include "test/cuda/device/op_trial.h"

// The ops that are generated from index formulas, alone and at the head of a region.
namespace headrace {
namespace {

using IndexFormulas = GpuTest;

Tensor some_floats(const Shape& shape) { return random_tensor(DType::kFloat32, shape); }
Tensor int_list(const std::vector<std::int32_t>& values) { return Tensor::of(values); }

/// All inputs from `first_parameter` on are constants.
void expect_formula(const char* op, std::vector<Tensor> inputs, int first_parameter,
                    Attrs attrs = {}) {
  OpTrial trial{op, std::move(inputs), std::move(attrs)};
  for (int i = first_parameter; i < std::ssize(trial.inputs); ++i) trial.constants.insert(i);
  const long replays = emulator() ? emulator()->graph_launches.load() : 0;
  trial.expect_same_on_both();
  // A kernel that hands its work to the CPU cannot be replayed.
  if (emulator()) {
    EXPECT_GT(emulator()->graph_launches, replays) << op;
  }
}

TEST_F(IndexFormulas, GatherAlongAnyAxis) {
  const Tensor picks = tensor("int64<2,3>[2,0,1,1,2,2]");
  for (const int axis : {0, 1, -1})
    expect_formula("GatherV2", {some_floats({3, 5, 8}), picks, Tensor::scalar(axis)}, 2);
  for (const int axis : {1, 2}) {
    expect_formula("GatherV2", {some_floats({2, 5, 3, 6}), picks, Tensor::scalar(axis)}, 2,
                   {{"batch_dims", 1}});
  }
  for (const DType dtype : {DType::kBool, DType::kFloat16, DType::kComplex128})
    expect_formula("Gather", {random_tensor(dtype, {3, 48}), cast(picks, DType::kUInt8)}, 2);
  expect_formula("Gather", {some_floats({3, 7}), Tensor::scalar(2)}, 1);
  OpTrial{"Gather", {some_floats({3, 7}), int_list({})}}.expect_same_on_both();
}

TEST_F(IndexFormulas, GatherByRowsOfCoordinates) {
  const Tensor rows = tensor("int32<2,1,3>[2,0,1,1,4,7]");
  expect_formula("GatherNd", {some_floats({3, 5, 8}), rows}, 2);
  expect_formula("GatherNd", {some_floats({3, 5, 8, 4}), rows}, 2);
  expect_formula("GatherNd", {some_floats({3, 2, 4}), tensor("int64<3,2>[-1,0,2,1,4294967296,0]")},
                 2, {{"bad_indices_policy", "IGNORE"}});
}

TEST_F(IndexFormulas, ClampTheStartsOfADynamicSlice) {
  for (const char* starts : {"int32<3>[1,2,9]", "int32<3>[-4,99,0]"}) {
    for (const int width : {8, 5})
      expect_formula("XlaDynamicSlice",
                     {some_floats({3, 6, 8}), tensor(starts), int_list({2, 3, width})}, 2);
  }
}

TEST_F(IndexFormulas, Pad) {
  for (const char* margins :
       {"int32<3,2>[1,2,0,1,0,0]", "int32<3,2>[0,0,2,0,4,4]", "int64<3,2>[2,1,0,0,3,2]"}) {
    const Tensor x = some_floats({3, 4, 8});
    expect_formula("Pad", {x, tensor(margins)}, 1);
    OpTrial{"PadV2", {x, tensor(margins), Tensor::scalar(-7.0F)}, {}, {1}}.expect_same_on_both();
    for (const char* mode : {"REFLECT", "SYMMETRIC"})
      expect_formula("MirrorPad", {x, tensor(margins)}, 1, {{"mode", mode}});
  }
  expect_formula("PadV2", {tensor("int8<1>[5]"), tensor("int32<1,2>[20,17]"), tensor("int8<>[3]")},
                 1);
}

TEST_F(IndexFormulas, RepeatAndRearrange) {
  const Tensor x = some_floats({3, 1, 8});
  expect_formula("Tile", {x, int_list({2, 3, 1})}, 1);
  expect_formula("Tile", {some_floats({2, 3}), int_list({1, 5})}, 1);
  expect_formula("BroadcastTo", {x, int_list({2, 3, 5, 8})}, 1);
  expect_formula("BroadcastTo", {some_floats({3, 1}), int_list({3, 7})}, 1);
  OpTrial{"BroadcastTo", {x, int_list({3, 1, 8})}, {}, {1}}.expect_same_on_both();
  for (const int axis : {0, -1}) expect_formula("ReverseV2", {x, int_list({axis})}, 1);
  expect_formula("Unpack", {some_floats({2, 3, 4})}, 1, {{"num", 3}, {"axis", 1}});
  expect_formula("SplitV", {x, int_list({4, -1, 1}), Tensor::scalar(-1)}, 1, {{"num_split", 3}});
  for (const char* op : {"DepthToSpace", "SpaceToDepth"}) {
    for (const char* format : {"NHWC", "NCHW"})
      expect_formula(op, {some_floats({2, 8, 6, 12})}, 1,
                     {{"block_size", 2}, {"data_format", format}});
  }
}

TEST_F(IndexFormulas, FillWhereAGuardFails) {
  for (const int axis : {-1, 0, 1}) {
    expect_formula("OneHot",
                   {tensor("int64<2,3>[0,4,-1,5,4294967298,2]"), Tensor::scalar(5),
                    Tensor::scalar(2.5F), Tensor::scalar(-1.0F)},
                   1, {{"axis", axis}});
  }
  for (const auto& [lower, upper] : {std::pair{-1, 0}, {0, -1}, {1, 2}}) {
    expect_formula("MatrixBandPart",
                   {some_floats({2, 5, 8}), Tensor::scalar(lower), Tensor::scalar(upper)}, 1);
  }
}

TEST_F(IndexFormulas, CountThroughARange) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat16, DType::kInt32}) {
    const auto bound = [&](double value) { return cast(Tensor::scalar(value), dtype); };
    OpTrial{"Range", {bound(700.1), bound(-3), bound(-1.3)}}.expect_same_on_both();
  }
}

TEST_F(IndexFormulas, ResizeAsTensorFlowDoes) {
  for (const char* op : {"ResizeBilinear", "ResizeNearestNeighbor"}) {
    expect_formula(op, {some_floats({2, 5, 7, 4}), int_list({9, 3})}, 1);
    expect_formula(op, {some_floats({2, 5, 7, 4}), int_list({3, 11})}, 1,
                   {{"align_corners", true}});
    expect_formula(op, {random_tensor(DType::kUInt8, {1, 5, 7, 3}), int_list({1, 10})}, 1,
                   {{"half_pixel_centers", true}});
    expect_formula(op, {tensor("float32<1,1,2,1>[inf,-0]"), int_list({1, 2})}, 1);
  }
}

TEST_F(IndexFormulas, ResizeAsOnnxDoes) {
  const Tensor no_floats(DType::kFloat32, {0});
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    expect_formula("_Resize",
                   {some_floats({2, 3, 5, 6}), no_floats, tensor("float32<4>[1,1,1.7,2]"),
                    Tensor(DType::kInt64, {0})},
                   1, {{"mode", mode}});
    expect_formula("_Resize",
                   {random_tensor(DType::kFloat16, {1, 7, 5, 2}), no_floats, no_floats,
                    tensor("int64<4>[1,3,8,2]")},
                   1, {{"mode", mode}, {"coordinate_transformation_mode", "align_corners"}});
  }
}

constexpr const char* kEmbeddings = R"(
words = Placeholder() dtype=float32
places = Placeholder() dtype=float32
ids = Placeholder() dtype=int64
positions = Placeholder() dtype=int64
first = Const() value=int32<>[0]
last = Const() value=int32<1>[-1]
word = GatherV2(words, ids, first)
place = Gather(places, positions)
sum = AddV2(word, place)
mean = Mean(sum, last) keep_dims=true
centred = Sub(sum, mean)
squares = Square(centred)
variance = Mean(squares, last) keep_dims=true
scale = Rsqrt(variance)
y = Mul(centred, scale)
)";

std::map<std::string, Tensor> embedding_feeds(const char* ids, const char* positions) {
  return {{"words", some_floats({9, 64})},
          {"places", random_tensor(DType::kFloat32, {3, 64}, 2)},
          {"ids", tensor(ids)},
          {"positions", tensor(positions)}};
}

TEST_F(IndexFormulas, MakeOneKernelOfLookupsAndALayerNorm) {
  const auto feeds = embedding_feeds("int64<2,3>[8,0,3,3,1,7]", "int64<3>[0,1,2]");
  const Tensor unfused = Session(parse(kEmbeddings), on_gpu("none")).run({"y"}, feeds)[0];
  const long before = emulator() ? emulator()->launches.load() : 0;
  EXPECT_EQ(Session(parse(kEmbeddings), on_gpu()).run({"y"}, feeds)[0], unfused);
  if (emulator()) {
    EXPECT_EQ(emulator()->launches - before, 1);
  }
}

TEST_F(IndexFormulas, NameTheLookupWhoseIndexIsOutOfRange) {
  for (const char* passes : {"none", "default"}) {
    const Session session(parse(kEmbeddings), on_gpu(passes));
    const auto error_for = [&](const char* ids, const char* positions) {
      return error_of([&] { session.run({"y"}, embedding_feeds(ids, positions)); },
                      ErrorCode::kInvalidArgument);
    };
    for (int run = 0; run < kRunsToReplay; ++run) {
      for (const char* ids :
           {"int64<2,3>[9]", "int64<2,3>[0,0,0,0,0,-1]", "int64<2,3>[4294967296]"}) {
        EXPECT_THAT(error_for(ids, "int64<3>[0]"),
                    AllOf(HasSubstr("node 'word'"), HasSubstr("out of range")));
      }
      EXPECT_THAT(error_for("int64<2,3>[8]", "int64<3>[0,3,0]"), HasSubstr("node 'place'"));
      session.run({"y"}, embedding_feeds("int64<2,3>[8]", "int64<3>[2]"));
    }
  }
}

TEST_F(IndexFormulas, LeadRegionsThatBroadcastAndReduceThem) {
  expect_as_on_cpu(R"(
x = Placeholder() dtype=float32
row = Placeholder() dtype=float32
margins = Const() value=int32<3,2>[0,0,1,1,0,0]
padded = Pad(x, margins)
twice = Const() value=int32<1>[2]
tiled = Tile(row, twice)
order = Const() value=int32<3>[1,0,2]
other = Placeholder() dtype=float32
turned = Transpose(other, order)
scaled = Mul(padded, tiled)
y = Sub(scaled, turned)
first = Const() value=int32<1>[0]
flipped = ReverseV2(x, first)
most = Max(flipped, first)
images = Placeholder() dtype=float32 shape=<?,3,4,4>
size = Const() value=int32<2>[5,7]
resized = ResizeBilinear(images, size)
z = Abs(resized)
)",
                   {"y", "most", "z"},
                   {{"x", {DType::kFloat32, {2, 3, 8}}},
                    {"row", {DType::kFloat32, {4}}},
                    {"other", {DType::kFloat32, {5, 2, 8}}},
                    {"images", {DType::kFloat32, {2, 3, 4, 4}}}});
}

TEST_F(IndexFormulas, TakeParametersFromShapeArithmetic) {
  expect_as_on_cpu(R"(
x = Placeholder() dtype=float32
row = Placeholder() dtype=float32
shape = Shape(x)
spread = BroadcastTo(row, shape)
tiled = Tile(spread, shape)
margins = Pack(shape, shape) axis=1
padded = Pad(tiled, margins)
y = Neg(padded)
)",
                   {"y"}, {{"x", {DType::kFloat32, {2, 3}}}, {"row", {DType::kFloat32, {3}}}});
}

}  // namespace
}  // namespace headrace
