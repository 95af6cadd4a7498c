#include "test/support/helpers.h"

namespace headrace {
namespace {

TEST(Tensor, WritingToACopyLeavesTheOriginal) {
  for (const std::int64_t size : {1, 1000}) {
    const Tensor original = Tensor::zeros(DType::kInt32, {size});
    Tensor copy = original;
    copy.mutable_values<int>()[0] = 7;
    EXPECT_EQ(original.values<int>()[0], 0);
    EXPECT_EQ(copy.values<int>()[0], 7);
  }
}

TEST(Tensor, AViewIsNeverWrittenToAndCanBeOwned) {
  std::vector<float> memory = {1, 2};
  Tensor view = Tensor::view(DType::kFloat32, {2}, memory.data());
  const Tensor owned = view.owned();
  EXPECT_EQ(view.data(), memory.data());
  view.mutable_values<float>()[0] = 5;
  memory[1] = 9;
  EXPECT_THAT(memory, ElementsAre(1, 9));
  EXPECT_EQ(owned, tensor("float32<2>[1,2]"));
}

TEST(Tensor, ComparesByBits) {
  EXPECT_NE(Tensor::scalar(0.0F), Tensor::scalar(-0.0F));
  EXPECT_EQ(Tensor::scalar(NAN), Tensor::scalar(NAN));
  EXPECT_NE(tensor("int32<1>[1]"), tensor("int32<>[1]"));
  EXPECT_EQ(Tensor::of<std::string>({"a", std::string(99, 'b')}),
            Tensor::of<std::string>({"a", std::string(99, 'b')}));
}

TEST(Tensor, RefusesWhatCannotExist) {
  EXPECT_THAT(error_of([] { Tensor(DType::kFloat32, {-1}); }), HasSubstr("[?]"));
  error_of([] { Tensor(DType::kFloat32, {1LL << 40, 1LL << 40}); }, ErrorCode::kResourceExhausted);
  error_of([] { Tensor(DType::kFloat32, {1LL << 44}); }, ErrorCode::kResourceExhausted);
  error_of([] { Tensor(DType::kFloat32, {0, 1LL << 62}); }, ErrorCode::kResourceExhausted);
  error_of([] { Tensor::of<int>({}).reshaped({1LL << 62, 0}); }, ErrorCode::kResourceExhausted);
  error_of([] { Shape::of_rank(kMaxRank + 1); }, ErrorCode::kResourceExhausted);
  EXPECT_THAT(error_of([] { Tensor::scalar(1).values<float>(); }), HasSubstr("float32"));
}

TEST(Tensor, CastSaturatesWhereTensorFlowLeavesItUndefined) {
  EXPECT_EQ(cast(tensor("float32<5>[nan,inf,-3e10,-2.7,256]"), DType::kUInt8),
            tensor("uint8<5>[0,255,0,0,255]"));
  EXPECT_EQ(cast(tensor("float32<4>[nan,inf,-3e10,-2.7]"), DType::kInt32),
            tensor("int32<4>[0,2147483647,-2147483648,-2]"));
}

TEST(Tensor, HalvesConvertAlikeInVectorsAndTails) {
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16}) {
    for (const float value : {1.00390625F, 1.00146484375F, 3e-8F, 1e-39F, 65520.0F, -0.0F, NAN}) {
      const Tensor one = cast(cast(Tensor::scalar(value), dtype), DType::kFloat32);
      const Tensor many = cast(cast(Tensor::of(std::vector(37, value)), dtype), DType::kFloat32);
      EXPECT_TRUE(is_exactly(many, Tensor::of(std::vector(37, one.item<float>()))));
    }
  }
}

TEST(Shape, KeepsRanksPastItsInlineRoom) {
  Shape shape = {1, 2, 3, 4, 5, 6};
  shape.insert(0, 7);
  const Shape copy = shape;
  shape.erase(6);
  EXPECT_EQ(to_string(copy), "[7,1,2,3,4,5,6]");
  EXPECT_EQ(shape, (Shape{7, 1, 2, 3, 4, 5}));
}

TEST(Shape, MergesWhatIsKnown) {
  EXPECT_EQ((Shape{2, kUnknownDim}.merged_with({kUnknownDim, 3})), (Shape{2, 3}));
  EXPECT_EQ(Shape::unknown().merged_with({}), Shape());
  EXPECT_FALSE(Shape({2}).is_compatible_with({2, 1}));
}

}  // namespace
}  // namespace headrace
