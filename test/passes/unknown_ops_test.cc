#include <random>

#include <fmt/format.h>

#include <headrace/builder.h>

#include "core/fail.h"
#include "test/support/helpers.h"
#include "test/support/random_graphs.h"

// Random graphs in which some ops are unknown, and are read at ports other than 0.
namespace headrace {
namespace {

constexpr const char* kMysteryOp = "Mystery";

class MysteryCopier {
 public:
  MysteryCopier(const GraphCase& graph, std::uint32_t seed) : case_(graph), engine_(seed) {
    for (const auto& [name, value] : graph.runs[0]) {
      if (graph.module->graph.value(name).node->op == "Placeholder") inputs.emplace(name, value);
    }
  }

  /// `arguments` stand for `inputs`. Returns the fetches, each behind a node that states its dtype.
  std::vector<Value> copy_into(Graph& target, std::span<const Value> arguments) {
    const Graph& source = case_.module->graph;
    std::vector<const Node*> copies(source.id_limit());
    std::vector<int> first_ports(source.id_limit());
    for (std::size_t i = 0; const auto& input : inputs)
      copies[source.node(input.first).id] = arguments[i++].node;
    for (const Node* node : source.nodes()) {
      if (copies[node->id]) continue;
      NodeSpec spec = source.spec_of(*node, copies);
      spec.name = target.unique_name(spec.name);
      for (std::size_t i = 0; i < spec.inputs.size(); ++i)
        spec.inputs[i].port += first_ports[node->inputs[i].node->id];
      if (!node->has(kStateful) && engine_() % 5 == 0) {
        spec.op = kMysteryOp;
        first_ports[node->id] = static_cast<int>(engine_() % 4);
      }
      copies[node->id] = &target.add(std::move(spec));
    }
    std::vector<Value> results;
    for (const std::string& name : case_.fetches) {
      const Value value = source.value(name);
      const Value copy{copies[value.node->id], value.port + first_ports[value.node->id]};
      results.push_back(target.add({"Identity", {copy}, {{"T", value.dtype()}}}).output());
    }
    return results;
  }

  std::map<std::string, Tensor> inputs;

 private:
  const GraphCase& case_;
  std::mt19937 engine_;
};

enum class MysteryHome : std::uint8_t { kMain, kCall, kBranch, kLoop, kMap };

/// The graph's inputs become constants and placeholders in turn, which invite different passes.
Module with_mysteries(const GraphCase& graph, MysteryHome home) {
  MysteryCopier copier(graph, graph.module->graph.size());
  Module module(op_registry());
  module.functions = graph.module->functions;
  Builder builder(module);
  std::vector<Expr> operands;
  for (const auto& [name, value] : copier.inputs) {
    operands.push_back(operands.size() % 2 == 0
                           ? builder.constant(value)
                           : builder.placeholder(name, value.dtype(), value.shape()));
  }
  const auto values_of = [](const std::vector<Expr>& exprs) {
    std::vector<Value> values(exprs.size());
    std::ranges::transform(exprs, values.begin(), &Expr::value);
    return values;
  };
  if (home == MysteryHome::kMain) {
    copier.copy_into(module.graph, values_of(operands));
    return module;
  }

  std::vector<DType> result_dtypes;
  for (const std::string& name : graph.fetches)
    result_dtypes.push_back(graph.module->graph.value(name).dtype());
  const std::size_t input_count = operands.size();
  if (home == MysteryHome::kLoop) {
    for (const DType dtype : result_dtypes)
      operands.push_back(builder.constant(Tensor::zeros(dtype, {})));
  }
  const Expr zero = builder.constant(std::int64_t{0});
  if (home == MysteryHome::kMap) operands.insert(operands.begin(), zero);
  std::vector<Type> parameters;
  parameters.reserve(operands.size());
  for (const Expr& operand : operands) parameters.push_back({operand.dtype()});
  Function function{Graph(module.graph.ops())};
  Graph& inner = function.body;
  std::vector<Value> arguments;
  for (std::int64_t index = 0; const Expr& operand : operands)
    arguments.push_back(
        inner.add({"_Arg", {}, {{"T", operand.dtype()}, {"index", index++}}}).output());
  if (home == MysteryHome::kMap) arguments.erase(arguments.begin());
  std::vector<Value> results = copier.copy_into(inner, arguments);
  arguments.resize(home == MysteryHome::kLoop ? input_count : 0);
  results.insert(results.begin(), arguments.begin(), arguments.end());
  for (std::int64_t index = 0; const Value& result : results)
    inner.add({"_Retval", {result}, {{"index", index++}}});
  const FunctionRef body = module.add_function("body", std::move(function));

  if (home == MysteryHome::kCall) {
    builder.op("StatefulPartitionedCall", operands, {{"f", body}, {"Tout", result_dtypes}});
  } else if (home == MysteryHome::kBranch) {
    operands.insert(operands.begin(), builder.placeholder("choice", DType::kBool, {}));
    builder.op("If", operands,
               {{"then_branch", body}, {"else_branch", body}, {"Tout", result_dtypes}});
  } else if (home == MysteryHome::kLoop) {
    const auto never = [](Builder& inner, const std::vector<Expr>& /*arguments*/) {
      return std::vector{inner.constant(false)};
    };
    builder.op("While", operands,
               {{"cond", builder.function("cond", parameters, never).function}, {"body", body}});
  } else {
    operands[0] = builder.op("TensorDataset", {zero}, {{"output_shapes", std::vector{Shape()}}});
    builder.op("MapDataset", operands,
               {{"f", body},
                {"output_types", result_dtypes},
                {"output_shapes", std::vector(result_dtypes.size(), Shape::unknown())}});
  }
  return module;
}

std::vector<std::string> every_pipeline() {
  std::vector<std::string> pipelines = {"default", "freeze,fast"};
  std::ranges::copy(pass_registry().names(), std::back_inserter(pipelines));
  return pipelines;
}

class UnknownOps : public testing::TestWithParam<MysteryHome> {};

TEST_P(UnknownOps, SurviveEveryPass) {
  int with_unknown_ops = 0;
  EXPECT_TRUE(holds_for_random_graphs(30, [&](const GraphCase& graph) -> std::string {
    Module module(op_registry());
    // An unknown op in the place of a constant can leave a later node invalid.
    if (!succeeds([&] { module = with_mysteries(graph, GetParam()); })) return "";
    const std::vector<std::string> lacking = unsupported_ops(optimize(module, {}, "none"));
    with_unknown_ops += lacking.empty() ? 0 : 1;
    for (const std::string& passes : every_pipeline()) {
      try {
        const Module result = optimize(module, {}, passes);
        verify(parse_module(serialize_module(result, GraphFormat::kHr), GraphFormat::kHr));
        const std::vector<std::string> left = unsupported_ops(result);
        if (!std::ranges::includes(lacking, left))
          return fmt::format("{} adds an unknown op", passes);
      } catch (const Error& error) {
        // Folding may find that a node must fail, and that is not the pass's fault.
        if (std::string_view(error.what()).starts_with("node '")) continue;
        return fmt::format("{}: {}\n{}", passes, error.what(), text_of(module));
      }
    }
    return "";
  }));
  EXPECT_GT(with_unknown_ops, 15);
}

INSTANTIATE_TEST_SUITE_P(In, UnknownOps,
                         testing::Values(MysteryHome::kMain, MysteryHome::kCall,
                                         MysteryHome::kBranch, MysteryHome::kLoop,
                                         MysteryHome::kMap));

TEST(UnknownOpsInALoop, FailARunByName) {
  const Module module = parse(R"(
    one = Const() value=float32<>[1]
    y = While(one, one) cond=@more body=@step
    function more {
      state = _Arg() T=float32 index=0
      weight = _Arg() T=float32 index=1
      result = _Retval(state) index=0
    }
    function step {
      state = _Arg() T=float32 index=0
      weight = _Arg() T=float32 index=1
      cell = CudnnRNN(state, weight)
      next = Identity(cell:3) T=float32
      first = _Retval(next) index=0
      second = _Retval(weight) index=1
    })");
  for (const char* passes : {"none", "default", "fast"}) {
    EXPECT_THAT(error_of([&] { Session(module, {passes}).run({"y"}); }, ErrorCode::kUnimplemented),
                HasSubstr("CudnnRNN"));
  }
}

}  // namespace
}  // namespace headrace
