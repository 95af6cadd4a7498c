#include <random>

#include <fmt/ranges.h>

#include <headrace/symbolic_shapes.h>

#include "core/fail.h"
#include "test/passes/rewrites.h"

// Graphs that compute with the shapes of inputs whose sizes are open.
namespace headrace {
namespace {

const std::string kSizesOfX =
    "; s = Shape(x); zero = int32<>[0]; one = int32<>[1]; "
    "batch = GatherV2(s, zero, zero); length = GatherV2(s, one, zero); ";

Shape shape_of_y(const std::string& statements) {
  return parse(graph_of(statements)).graph.value("y").shape();
}

TEST(OpenShapes, KeepTheSizesThatAreKnown) {
  const std::string heads = "h = int32<>[12]; d = int32<>[64]; rest = int32<>[-1]; ";
  EXPECT_EQ(shape_of_y("x: float32<?,128,768>" + kSizesOfX + heads +
                       "p = Pack(batch, length, h, d); y = Reshape(x, p)"),
            (Shape{kUnknownDim, 128, 12, 64}));
  EXPECT_EQ(shape_of_y("x: float32<?,?,768>" + kSizesOfX + heads +
                       "t = Tanh(x); p = Pack(batch, length, rest, d); y = Reshape(t, p)"),
            (Shape{kUnknownDim, kUnknownDim, 12, 64}));
  EXPECT_EQ(shape_of_y("x: float32<?,7>" + kSizesOfX + "p = Pack(length, batch); y = Fill(p, one)"),
            (Shape{7, kUnknownDim}));
}

TEST(OpenShapes, AreOneSymbolOnlyWhereTheGraphForcesIt) {
  const Module module =
      parse(graph_of("a: float32<?,4>; b: float32<?,4>; t = Tanh(a); same = Mul(a, t); "
                     "either = AddV2(a, b)"));
  SymbolicShapes shapes;
  const auto of = [&](const char* name) { return shapes.shape_of(module.graph.value(name)); };
  EXPECT_EQ(of("same"), of("a"));
  EXPECT_NE(of("either"), of("a"));
  EXPECT_NE(of("either"), of("b"));
}

/// As TensorFlow writes `tensordot`, which a Keras Dense is on more than two axes.
std::string dense_layer(const std::string& shape) {
  return graph_of(
      "x: float32<" + shape +
      ">; w = float32<1024,1024>[0.37]; b = float32<1024>[0.5]; zero = int32<>[0]; "
      "all = int32<1>[0]; free = int32<2>[0,1]; axes = int32<1>[2]; units = int32<1>[1024]; "
      "s = Shape(x); kept = GatherV2(s, free, zero); summed = GatherV2(s, axes, zero); "
      "rows = Prod(kept, all); columns = Prod(summed, all); flat = Pack(rows, columns); "
      "matrix = Reshape(x, flat); product = MatMul(matrix, w); "
      "whole = ConcatV2(kept, units, zero); h = Reshape(product, whole); z = BiasAdd(h, b); "
      "y = Relu(z)");
}

TEST(OpenShapes, LetADenseLayerHaveItsEpilogue) {
  EXPECT_THAT(after("default", dense_layer("?,32,1024")),
              AllOf(Not(HasSubstr("Shape(")), Not(HasSubstr("Pack("))));
  for (const char* shape : {"?,32,1024", "?,?,1024"}) {
    const std::string text = after("default", dense_layer(shape));
    EXPECT_GT(text.find("MatMul("), text.find("function ")) << text;
  }
}

/// Reshapes, transposes and arithmetic on two inputs, by sizes that are read from earlier values.
/// Many of its nodes fail at some sizes.
class ShapeProgram {
 public:
  explicit ShapeProgram(unsigned seed) : engine_(seed) {
    for (int step = 0; step < 8; ++step) {
      const std::string before = text;
      const std::string name = random_tensor_node();
      if (succeeds([&] { parse(text); })) {
        tensors.push_back(name);
      } else {
        text = before;
      }
    }
  }

  std::string text =
      "a = Placeholder() dtype=float32 shape=<?,?,4>\nb = Placeholder() dtype=float32 "
      "shape=<?,2,4>\n";
  std::vector<std::string> tensors = {"a", "b"};

 private:
  unsigned below(std::size_t count) { return engine_() % count; }
  std::string node(const std::string& formula) {
    std::string name = fmt::format("n{}", ++count_);
    text += fmt::format("{} = {}\n", name, formula);
    return name;
  }
  std::string number(int value) { return node(fmt::format("Const() value=int32<>[{}]", value)); }
  std::string size(const std::string& tensor, int axis) {
    const std::string shape = node(fmt::format("Shape({})", tensor));
    const std::string place = number(axis);
    return node(fmt::format("GatherV2({}, {}, {})", shape, place, number(0)));
  }

  /// Its own sizes, regrouped or swapped, and now and then another tensor's.
  std::string sizes_for(const std::string& x) {
    std::vector<std::string> sizes = {size(x, 0), size(x, 1), size(x, 2)};
    if (below(4) == 0) sizes[0] = size(tensors[below(tensors.size())], 0);
    std::swap(sizes[below(3)], sizes[below(3)]);
    if (below(3) == 0) {
      sizes[0] = node(fmt::format("Mul({}, {})", sizes[0], sizes[1]));
      sizes[1] = number(1);
    } else if (below(3) == 0) {
      sizes[0] = node(fmt::format("Mul({}, {})", sizes[0], number(2)));
      sizes[2] = node(fmt::format("FloorDiv({}, {})", sizes[2], number(2)));
    }
    if (below(3) == 0) sizes[below(3)] = number(-1);
    return node(fmt::format("Pack({})", fmt::join(sizes, ", ")));
  }

  std::string random_tensor_node() {
    const std::string x = tensors[below(tensors.size())];
    const std::string other = tensors[below(tensors.size())];
    switch (below(8)) {
      case 0:
        return node(fmt::format("AddV2({}, {})", x, other));
      case 1:
        return node(fmt::format("Transpose({}, {})", x, node("Const() value=int32<3>[1,2,0]")));
      case 2:
        return node(fmt::format("Max({}, {}) keep_dims=true", x, number(below(3))));
      case 3:
        return node(fmt::format("BatchMatMulV2({}, {}) adj_y=true", x, other));
      default:
        return node(fmt::format("Reshape({}, {})", x, sizes_for(x)));
    }
  }

  std::mt19937 engine_;
  int count_ = 0;
};

TEST(OpenShapes, AgreeWithRunsAtManySizes) {
  int runs = 0;
  int rewrites = 0;
  for (unsigned seed = 0; seed < 40; ++seed) {
    const ShapeProgram program(seed);
    const Module module = parse(program.text);
    const Session plain(module, {"none", 1});
    const Session simplified(module, {"default", 1});
    for (const std::string& name : program.tensors) {
      const Signature signature{{"a", "b"}, {name}};
      for (const auto& pass : simplified.prepare(signature).pass_report().passes)
        rewrites += pass.name == "simplify" ? pass.rewrites : 0;
      for (int sizes = 0; sizes < 48; ++sizes) {
        const NamedTensors feeds = {
            {"a", random_tensor(DType::kFloat32, {sizes % 4, sizes / 4 % 4, 4})},
            {"b", random_tensor(DType::kFloat32, {sizes / 16, 2, 4})}};
        const auto result_of = [&](const Session& session, const std::string& fetch) {
          std::optional<Tensor> result;
          succeeds([&] { result = session.run({fetch}, feeds)[0]; });
          return result;
        };
        const std::optional<Tensor> wanted = result_of(plain, name);
        ASSERT_EQ(result_of(simplified, name), wanted) << name << " of\n" << program.text;
        if (!wanted) continue;
        ++runs;
        const Value value = module.graph.value(name);
        ASSERT_TRUE(value.type().admits(*wanted)) << name << " of\n" << program.text;

        SymbolicShapes shapes;
        const std::vector<const Node*> nodes = module.graph.nodes();
        for (int axis = 0; const SymbolicSize& size : shapes.shape_of(value)) {
          std::int64_t claimed = size.factor;
          for (const OpenSize& symbol : size.symbols) {
            const Node* source = *std::ranges::find(nodes, symbol.node_id, &Node::id);
            claimed *= result_of(plain, source->name).value().shape()[symbol.axis];
          }
          ASSERT_EQ(claimed, wanted->shape()[axis++]) << name << " of\n" << program.text;
        }
      }
    }
  }
  EXPECT_GT(runs, 5000);
  EXPECT_GT(rewrites, 100);
}

}  // namespace
}  // namespace headrace
