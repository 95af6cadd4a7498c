#include <headrace/datasets.h>

#include "test/passes/rewrites.h"

namespace headrace {
namespace {

using ElementFunction = std::function<Expr(Expr)>;

Expr int_list(const Expr& near, const std::vector<int>& values) {
  return near.builder().constant(Tensor::of(values));
}

/// The inputs after the first are constants, in `.hr` text.
ElementFunction applying(const char* op, const std::vector<const char*>& constants = {},
                         const Attrs& attrs = {}) {
  return [=](Expr x) {
    std::vector<Expr> inputs = {x};
    for (const char* text : constants) inputs.push_back(x.builder().constant(tensor(text)));
    return x.builder().op(op, inputs, attrs);
  };
}

class Vectorize : public testing::Test {
 protected:
  /// Calls the block function itself, since a stage would hide its failure.
  void expect_block_results(const Tensor& rows, const ElementFunction& function,
                            bool has_rules = true) {
    const Expr block = builder.constant(rows);
    const DatasetExpr mapped = DatasetExpr::from_tensor_slices({block}).map(function);
    const Tensor wanted = outcomes(mapped.batch(rows.shape()[0]), "none").at(0);
    Module vectorized = optimize(module, {.fetches = {mapped.handle().name()}}, "vectorize");
    const std::string text = text_of(vectorized);
    const Node& stage = vectorized.graph.node(mapped.handle().name());
    ASSERT_EQ(stage.op, "_VectorizedDataset") << text;
    EXPECT_EQ(text.find("_EachRow") == std::string::npos, has_rules) << text;
    std::vector<Value> arguments = stage.inputs;
    arguments[0] = vectorized.graph.value(block.name());
    const Attrs attrs = {{"f", stage.attrs.at("block_f")}, {"Tout", std::vector{wanted.dtype()}}};
    vectorized.graph.add({"PartitionedCall", arguments, attrs, "on_block"});
    for (const char* passes : {"none", "default"})
      EXPECT_TRUE(is_exactly(Session(vectorized, {passes}).run({"on_block"})[0], wanted)) << text;
  }

  /// The first component of each element, or the message of its error.
  std::vector<Tensor> outcomes(const DatasetExpr& dataset, const char* passes) {
    DatasetIterator iterator(Session(module, {passes}).run({dataset.handle().name()})[0]);
    std::vector<Tensor> all;
    for (std::vector<Tensor> element;;) {
      try {
        if (!iterator.next(element)) return all;
        all.push_back(element[0]);
      } catch (const Error& error) {
        all.push_back(Tensor::scalar<std::string>(error.what()));
      }
    }
  }

  std::string why(const DatasetExpr& dataset) {
    return reasons("vectorize", text_of(module), {dataset.handle().name()});
  }

  Module module{op_registry()};
  Builder builder{module};
  DatasetExpr range = DatasetExpr::range(builder, 1000);
};

TEST_F(Vectorize, ArrayRulesGiveTheBitsOfSingleElements) {
  const auto with_itself = [](const char* op, const Attrs& attrs) {
    return [=](Expr x) { return x.builder().op(op, {x, -x}, attrs); };
  };
  const std::vector<ElementFunction> functions = {
      applying("Tanh"),
      applying("Mul", {"float32<5,1,1>[1,2,3,4,5]"}),
      applying("BiasAdd", {"float32<3>[1,2,3]"}),
      applying("NotEqual", {"float32<>[1]"}, {{"incompatible_shape_error", false}}),
      applying("Softmax"),
      applying("ZerosLike"),
      applying("Reshape", {"int32<2>[-1,2]"}),
      applying("ExpandDims", {"int32<>[-1]"}),
      applying("Transpose", {"int64<2>[1,0]"}),
      applying("ArgMin", {"int32<>[0]"}),
      applying("Slice", {"int32<2>[1,1]", "int32<2>[-1,1]"}),
      applying("StridedSlice", {"int32<2>[0,-1]", "int32<2>[0,0]", "int32<2>[1,1]"},
               {{"ellipsis_mask", 1}, {"shrink_axis_mask", 2}}),
      applying("GatherV2", {"int32<2>[2,0]", "int32<>[1]"}),
      applying("Unpack", {}, {{"num", 3}, {"axis", -1}}),
      applying("Pad", {"int32<2,2>[1,0,0,2]"}),
      applying("PadV2", {"int64<2,2>[0,1,2,0]", "float32<>[9]"}),
      applying("MirrorPad", {"int32<2,2>[1,1,2,0]"}, {{"mode", "REFLECT"}}),
      applying("Tile", {"int32<2>[2,3]"}),
      applying("ReverseV2", {"int32<2>[-1,0]"}),
      applying("Cumsum", {"int32<>[0]"}, {{"exclusive", true}}),
      applying("Cumprod", {"int32<>[-1]"}, {{"reverse", true}}),
      [](Expr x) { return applying("PreventGradient")(-x); },
      with_itself("Pack", {{"axis", -2}}),
      with_itself("AddN", {}),
      [](Expr x) { return x.builder().op("Squeeze", {applying("ExpandDims", {"int32<>[0]"})(x)}); },
      [](Expr x) { return x - applying("Max", {"int32<2>[0,1]"})(x); },
      [](Expr x) { return x.builder().op("Select", {x > 0, x, -x}); },
      [](Expr x) {
        return x.builder().op("Split", {x.builder().constant(0), x}, {{"num_split", 2}})[1];
      },
      [](Expr x) {
        const Expr row = x.builder().constant(tensor("float32<1,3>[7,8,9]"));
        return x.builder().op("ConcatV2", {row, x, x.builder().constant(0)});
      },
      [](Expr x) {
        return x.builder().op("GatherV2",
                              {x, applying("ArgMax", {"int32<>[0]"})(x), x.builder().constant(0)});
      },
      [](Expr x) { return int_list(x, {1, 2}); },
  };
  for (const ElementFunction& function : functions)
    expect_block_results(random_tensor(DType::kFloat32, {7, 2, 3}), function);
}

TEST_F(Vectorize, OneHotKeepsItsAxis) {
  for (const int axis : {-1, 0, 1}) {
    expect_block_results(
        tensor("int32<3,2>[0,2,1,-1,3,0]"),
        applying("OneHot", {"int32<>[3]", "float32<>[1]", "float32<>[0]"}, {{"axis", axis}}));
  }
}

TEST_F(Vectorize, SumsKeepTheirOrder) {
  for (const Shape& shape : {Shape{5, 9, 5}, Shape{3, 5000, 1}, Shape{4, 300, 17}}) {
    for (const char* axes : {"int32<>[0]", "int32<>[1]", "int32<2>[0,1]"}) {
      expect_block_results(random_tensor(DType::kFloat32, shape), [&](Expr x) {
        return applying("Mean", {axes})(x.builder().op("Tanh", {x}));
      });
    }
  }
}

TEST_F(Vectorize, LooksUpTablesAndSelectsBranches) {
  const Tensor indices = tensor("int32<5>[0,-1,2,-3,1]");
  const Expr table = builder.constant(tensor("float32<3,2>[1,2,3,4,5,6]"));
  expect_block_results(indices, [&](Expr i) {
    const Expr begin = i.builder().op("Pack", {i});
    return i.builder().op("StridedSlice", {table, begin, begin + 1, int_list(i, {1})},
                          {{"shrink_axis_mask", 1}});
  });
  expect_block_results(indices, [&](Expr i) { return i.builder().op("Gather", {table, i % 3}); });
  expect_block_results(indices, [](Expr i) {
    using Exprs = std::vector<Expr>;
    return cond(
        i > 0, {i}, [](Builder&, const Exprs& x) { return Exprs{x[0] * 2}; },
        [](Builder&, const Exprs& x) { return Exprs{-x[0]}; })[0];
  });
}

TEST_F(Vectorize, ParsesWholeBlocks) {
  expect_block_results(tensor(R"(string<3>["1,2.5","3,","5,6"])"), [](Expr line) {
    return decode_csv(line, {tensor("int32<0>[]"), tensor("float32<1>[9]")})[1];
  });
  expect_block_results(tensor(R"(string<2>["12","-3"])"), applying("StringToNumber"));
  expect_block_results(tensor(R"(string<2>["ab","cd"])"),
                       applying("DecodeRaw", {}, {{"out_type", DType::kUInt8}}));
  const Tensor examples =
      tensor(R"(string<2>["\x0a\x0c\x0a\x0a\x0a\x01\x61\x12\x05\x1a\x03\x0a\x01\x07",""])");
  expect_block_results(examples, [](Expr record) {
    return parse_example(record, {{"a", DType::kInt64, {}, tensor("int64<>[4]")}})[0];
  });
}

TEST_F(Vectorize, OnlyThePartWithoutARuleRunsPerElement) {
  expect_block_results(
      random_tensor(DType::kFloat32, {6, 2, 2}),
      [](Expr x) { return x.builder().op("MatMul", {x + 1, x}) * 2; }, false);
  const auto triangular = [](Expr n) {
    Builder& body = n.builder();
    const Expr below = body.op("Range", {n * 0, n, n * 0 + 1});
    return body.op("Sum", {below * 2, body.constant(0)}) + n;
  };
  expect_block_results(tensor("int64<4>[3,0,5,1]"), triangular, false);
  EXPECT_THAT(why(range.map(triangular)), HasSubstr("(Range) has no batch rule"));
}

TEST_F(Vectorize, AnErrorKeepsItsPlaceAndItsWords) {
  const DatasetExpr dataset = range.map([](Expr x) { return 12 / (x % 300 - 299); });
  const std::vector<Tensor> wanted = outcomes(dataset, "none");
  EXPECT_THAT(wanted[599].item<std::string>(), HasSubstr("division by zero"));
  EXPECT_EQ(outcomes(dataset, "default"), wanted);
  EXPECT_EQ(outcomes(dataset.take(299), "default"), std::vector(&wanted[0], &wanted[299]));
}

TEST_F(Vectorize, NeverWaitsForAnElementThatNobodyAskedFor) {
  const DatasetExpr few = DatasetExpr::range(builder, std::int64_t{1} << 62)
                              .filter([](Expr x) { return x < 3; })
                              .with_options({}, {"map_filter_fusion"});
  const DatasetExpr dataset = few.map([](Expr x) { return x + 1; }).take(3).batch(3);
  EXPECT_THAT(outcomes(dataset, "default"), ElementsAre(tensor("int64<3>[1,2,3]")));
}

TEST_F(Vectorize, NeverRunsAStatefulFunctionEarly) {
  const Expr calls = builder.op("VarHandleOp", {}, {{"dtype", DType::kInt32}});
  const Expr init = builder.op("AssignVariableOp", {calls, builder.constant(0)});
  const Expr read = builder.op("ReadVariableOp", {calls}, {{"dtype", DType::kInt32}});
  const DatasetExpr counted = range.map([&](Expr x) {
    x.builder().op("AssignAddVariableOp", {calls, x.builder().constant(1)});
    return x;
  });
  EXPECT_THAT(why(counted), HasSubstr("is stateful, through node 'AssignAddVariableOp"));
  const DatasetExpr dataset = counted.map([](Expr x) { return x * 2; });
  const Session session(module);
  session.run({}, {}, {init.name()});
  DatasetIterator iterator(session.run({dataset.handle().name()})[0]);
  std::vector<Tensor> element;
  for (int i = 0; i < 20; ++i) iterator.next(element);
  EXPECT_EQ(session.run({read.name()})[0], Tensor::scalar(20));
}

TEST_F(Vectorize, SaysWhyItDeclines) {
  EXPECT_THAT(why(range.map([](Expr n) { return n.builder().op("Range", {n * 0, n, n * 0 + 1}); })),
              HasSubstr("may differ from one element to the next"));
  const Expr large = builder.constant(Tensor::zeros(DType::kInt64, {100'000}));
  EXPECT_THAT(why(range.map([&](Expr x) { return x + large; })), HasSubstr("large already"));
}

}  // namespace
}  // namespace headrace
