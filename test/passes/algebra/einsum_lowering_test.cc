#include <random>

#include <fmt/format.h>

#include "test/passes/rewrites.h"

namespace headrace {
namespace {

std::string einsum_graph(const std::string& equation, const std::string& a, const std::string& b) {
  return graph_of(
      fmt::format("a: float32{}; b: float32{}; y = Einsum(a, b) equation=\"{}\"", a, b, equation));
}

/// Values whose sums round, so that another order would show.
Tensor inexact_tensor(const Shape& shape, unsigned seed) {
  return run_op("Sin", {random_tensor(DType::kFloat32, shape, seed)});
}

TEST(EinsumLowering, AddsNothingWhereTheLayoutFits) {
  for (const char* equation : {"ij,jk->ik", "ji,kj->ik", "ij,jk->ki"}) {
    EXPECT_THAT(
        after("einsum_lowering", einsum_graph(equation, "<?,?>", "<?,?>"), {"y"}),
        AllOf(HasSubstr("= MatMul("), Not(HasSubstr("Transpose(")), Not(HasSubstr("Reshape("))));
  }
  EXPECT_EQ(
      formula_after("einsum_lowering", einsum_graph("...ij,...jk->...ik", "<?,2,3>", "<1,3,4>")),
      "BatchMatMulV2(a, b)");
}

TEST(EinsumLowering, LetsWeightsFold) {
  const std::string graph = graph_of(
      "x: float32<?,5,4>; w = float32<2,4,3>[1]; y = Einsum(x, w) equation=\"abc,dce->abde\"");
  EXPECT_THAT(after("default", graph, {"y"}),
              AllOf(HasSubstr("= MatMul("), HasSubstr("float32<4,6>"), Not(HasSubstr("Transpose(")),
                    Not(HasSubstr("Shape("))));
}

TEST(EinsumLowering, KeepsTheBitsOfRandomEquations) {
  std::mt19937 engine(1);
  int lowered = 0;
  for (int round = 0; round < 300; ++round) {
    std::array<std::int64_t, 5> sizes{};
    for (std::int64_t& size : sizes)
      size = std::array{0, 1, 1, 2, 3, 3, 5, 5, 9, 20}[engine() % 10];
    std::array<std::string, 2> terms;
    std::array<std::string, 2> declared;
    NamedTensors feeds;
    const bool has_ellipsis = round % 4 == 0;
    for (const int side : {0, 1}) {
      std::string letters = "ijklm";
      std::ranges::shuffle(letters, engine);
      terms[side] = letters.substr(0, engine() % 5);
      Shape shape;
      if (has_ellipsis) shape.push_back(engine() % 2 == 0 ? 1 : 3);
      for (const char letter : terms[side]) shape.push_back(sizes[letter - 'i']);
      for (const std::int64_t dim : shape) {
        declared[side] += declared[side].empty() ? "" : ",";
        declared[side] += round % 3 > 0 && engine() % 3 == 0 ? "?" : std::to_string(dim);
      }
      feeds[side == 0 ? "a" : "b"] = inexact_tensor(shape, 2 * round + side);
    }
    std::string output;
    for (const char letter : std::string("ijklm")) {
      if ((terms[0] + terms[1]).find(letter) != std::string::npos && engine() % 3 > 0)
        output += letter;
    }
    std::ranges::shuffle(output, engine);
    const std::string graph = einsum_graph(
        fmt::format("{0}{1},{0}{2}->{3}{0}", has_ellipsis ? "..." : "", terms[0], terms[1], output),
        "<" + declared[0] + ">", "<" + declared[1] + ">");
    lowered += after("default", graph, {"y"}).find("Einsum(") == std::string::npos ? 1 : 0;
    ASSERT_TRUE(is_exactly(y_after("default", graph, feeds), y_after("none", graph, feeds)))
        << graph;
  }
  EXPECT_GT(lowered, 240);
}

TEST(EinsumLowering, KeepsTheBitsOfAttentionAtAnyBatchSize) {
  const std::string graph = graph_of(
      "x: float32<?,?,48>; seeds: float32<48,4,12>; w = Sin(seeds); "
      "q = Einsum(x, w) equation=\"abc,cde->abde\"; k = Tanh(q); "
      "scores = Einsum(k, q) equation=\"aecd,abcd->acbe\"; "
      "mixed = Einsum(scores, k) equation=\"acbe,aecd->abcd\"; "
      "y = Einsum(mixed, w) equation=\"abcd,ecd->abe\"");
  EXPECT_THAT(after("default", graph, {"y"}), Not(HasSubstr("Einsum(")));
  for (const std::int64_t batch : {0, 1, 3}) {
    const NamedTensors feeds = {{"x", inexact_tensor({batch, 37, 48}, 1)},
                                {"seeds", inexact_tensor({48, 4, 12}, 2)}};
    EXPECT_TRUE(is_exactly(y_after("default", graph, feeds), y_after("none", graph, feeds)));
  }
}

TEST(EinsumLowering, KeepsTheErrorsOfSizesThatDiffer) {
  for (const auto& [equation, a, b] : std::vector<std::tuple<std::string, Shape, Shape>>{
           {"bij,bjk->bik", {1, 2, 3}, {4, 3, 2}},
           {"...bj,...bj->...b", {2, 1, 3}, {2, 4, 3}},
           {"ijk,jkl->il", {2, 2, 3}, {3, 2, 2}},
           {"bij,bij->bij", {1, 2, 3}, {4, 2, 3}}}) {
    const std::string graph = einsum_graph(equation, "<?,?,?>", "<?,?,?>");
    const NamedTensors feeds = {{"a", inexact_tensor(a, 1)}, {"b", inexact_tensor(b, 2)}};
    for (const char* passes : {"none", "default"}) {
      EXPECT_THAT(error_of([&] { y_after(passes, graph, feeds); }, ErrorCode::kInvalidArgument),
                  HasSubstr("'y'"));
    }
  }
}

TEST(EinsumLowering, SaysWhyItDeclines) {
  const auto why = [](const char* equation, const char* a, const char* b) {
    return reasons("einsum_lowering", einsum_graph(equation, a, b), {"y"});
  };
  EXPECT_THAT(why("ii,ij->j", "<2,2>", "<2,3>"), HasSubstr("repeats a label"));
  EXPECT_THAT(why("ij,jk->ik", "", "<2,3>"), HasSubstr("rank is not known"));
  EXPECT_THAT(why("ij,ij->", "<?,3>", "<2,3>"), HasSubstr("must be equal"));
}

}  // namespace
}  // namespace headrace
