#include <fmt/format.h>

#include <headrace/builder.h>

#include "test/support/helpers.h"

namespace headrace {
namespace {

TEST(TensorName, Parses) {
  for (const auto& [text, node, port] :
       std::vector<std::tuple<std::string_view, std::string_view, int>>{
           {"W1", "W1", 0},
           {"W1:17", "W1", 17},
           {"W1:1234", "W1", 1234},
           {"t0003", "t0003", 0},
           {"xyz1_17", "xyz1_17", 0},
           {"^W1", "W1", kControlPort},
           {"", "", 0},
           {":3", "", 3},
           {"a:", "a:", 0},
           {"17", "17", 0},
           {"a:b:2", "a:b", 2},
           {"a:99999999999", "a:99999999999", 0}}) {
    EXPECT_EQ(parse_tensor_name(text), (TensorName{node, port})) << text;
  }
}

TEST(Graph, InfersTypesThroughUnknownDimensionsAndRanks) {
  const Module module = parse(R"(
    x = Placeholder() dtype=float32 shape=<?,1,3>
    any = Placeholder() dtype=float32
    row = Const() value=float32<4,1>[1]
    sum = AddV2(x, row)
    test = Less(sum, any)
    dims = Const() value=int32<2>[-1,12]
    flat = Reshape(any, dims)
    product = MatMul(flat, any) transpose_a=true
    shape = Shape(x)
    same = Reshape(any, shape))");
  const auto type = [&](const char* name) { return to_string(module.graph.value(name).type()); };
  EXPECT_EQ(type("sum"), "float32[?,4,3]");
  EXPECT_EQ(type("test"), "bool[*]");
  EXPECT_EQ(type("flat"), "float32[?,12]");
  EXPECT_EQ(type("product"), "float32[12,?]");
  EXPECT_EQ(type("same"), "float32[?,1,3]");
}

TEST(Graph, NamesTheNodeAndTheCauseOfEachFault) {
  const std::string x = "x = Placeholder() dtype=float32 shape=<2>\n";
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"a = Neg(b)\nb = Neg(c)\nc = Neg(a)", "cycle: 'a' needs 'b' needs 'c' needs 'a'"},
           {"a = NoOp(^a)", "cycle: 'a' needs 'a'"},
           {x + "y = Neg(xx)",
            "node 'y' (Neg): its input 'xx' is missing from the graph; did you mean 'x'?"},
           {x + x, "line 3: node 'x' (Placeholder): duplicate name"},
           {x + "y = Neg(x:1)", "node 'y' (Neg): node 'x' (Placeholder) has no output 1"},
           {x + "y = AddV2(x)", "node 'y' (AddV2): takes 2 inputs, but has 1"},
           {x + "i = Const() value=int32<>[1]\ny = AddV2(x, i)",
            "input 1 ('i') is int32, but float32 is needed"},
           {x + "c = Const() value=float32<3>[1]\ny = Mul(x, c)",
            "shapes [2] and [3] do not broadcast"},
           {x + "y = Cast(x)", "node 'y' (Cast): attribute 'DstT' is missing"},
           {x + "y = Pack(x) axis=\"0\"", "attribute 'axis' holds a string where an int is needed"},
           {x + "y = Pack()", "node 'y' (Pack)"},
           {x + "y = Assign(x, x)", "input 0 ('x') must be a variable"},
           {"it = OneShotIterator() dataset_factory=@f", "no function is named 'f'"}}) {
    EXPECT_THAT(error_of([&] { parse(text); }), HasSubstr(message));
  }
}

TEST(Graph, FindsEachNameAfterOthersAreErased) {
  constexpr int kCount = 3000;
  Module module(op_registry());
  for (int i = 0; i < kCount; ++i) module.graph.add({"NoOp", {}, {}, fmt::format("n{}", i)});
  Rewriter rewriter(module, module.graph);
  for (int i = 0; i < kCount; i += 3)
    rewriter.erase_if_dead(module.graph.node(fmt::format("n{}", i)));
  for (int i = 0; i < kCount; ++i) {
    const Node* found = module.graph.find(fmt::format("n{}", i));
    EXPECT_EQ(found ? found->id : -1, i % 3 == 0 ? -1 : i);
  }
}

TEST(Graph, RefusesTooManyOutputs) {
  Module module(op_registry());
  Builder builder(module);
  const Expr x = builder.placeholder("x", DType::kFloat32);
  const auto unpack = [&](int count) { builder.op("Unpack", {x}, {{"num", count}}); };
  EXPECT_THAT(error_of([&] { unpack(65'537); }, ErrorCode::kResourceExhausted),
              HasSubstr("it has 65537 outputs, but the limit is 65536"));
  for (int i = 0; i < 16; ++i) unpack(65'536);
  EXPECT_THAT(error_of([&] { unpack(65'536); }, ErrorCode::kResourceExhausted),
              HasSubstr("too many outputs"));
}

TEST(Builder, GivesNumbersTheDTypeOfTheOtherOperand) {
  Module module(op_registry());
  Builder builder(module);
  const Expr x = builder.placeholder("x", DType::kFloat64);
  ((1 - x * 2) / 4 >= -1).named("y");
  EXPECT_EQ(Session(module).run({"y"}, {{"x", tensor("float64<2>[2.5,3]")}})[0],
            tensor("bool<2>[true,false]"));
  const Expr i = builder.placeholder("i", DType::kInt8);
  EXPECT_THAT(error_of([&] { i + 0.5; }), HasSubstr("does not fit"));
  EXPECT_THAT(error_of([&] { i + 300; }), HasSubstr("does not fit"));
  EXPECT_THAT(error_of([&] { builder.op("Flor", {x}); }), HasSubstr("did you mean 'Floor'?"));
  EXPECT_THAT(error_of([&] { i.named("x"); }), HasSubstr("duplicate name"));
}

}  // namespace
}  // namespace headrace
