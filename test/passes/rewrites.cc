#include "test/passes/rewrites.h"

#include <cmath>
#include <regex>

#include <fmt/ranges.h>

#include "session/instruments.h"

namespace headrace {
namespace {

std::string formula_of(const Graph& graph, const Node& node) {
  if (node.op == "Placeholder") return node.name;
  std::vector<std::string> parts;
  parts.reserve(node.inputs.size());
  for (const Value& input : node.inputs) parts.push_back(formula_of(graph, *input.node));
  for (const Node* control : graph.control_inputs(node)) parts.push_back("^" + control->name);
  if (node.op != "Const") return fmt::format("{}({})", node.op, fmt::join(parts, ", "));
  Module alone(graph.ops());
  alone.graph.add({"Const", {}, node.attrs});
  const std::string line = text_of(alone);
  const std::size_t start = line.find("value=") + 6;
  return fmt::format("{}{}", line.substr(start, line.find('\n', start) - start),
                     fmt::join(parts, ""));
}

}  // namespace

std::string after(const std::string& passes, const std::string& text,
                  const std::vector<std::string>& fetches) {
  return text_of(optimize(parse(text), {.fetches = fetches}, passes));
}

std::string reasons(const std::string& passes, const std::string& text,
                    const std::vector<std::string>& fetches) {
  std::string lines;
  PassHooks hooks;
  hooks.on_event = [&](const PassEvent& event) {
    if (!event.is_rewrite) lines += event.detail + "\n";
  };
  optimize_with(hooks, parse(text), {.fetches = fetches}, passes, nullptr);
  return lines;
}

std::string formula_after(const std::string& passes, const std::string& text) {
  const Graph graph = optimize(parse(text), {.fetches = {"y"}}, passes).graph;
  const Node& y = graph.node("y");
  const bool only_holds_the_name = y.op == "Identity" && graph.control_inputs(y).empty();
  return formula_of(graph, only_holds_the_name ? *y.inputs[0].node : y);
}

std::string graph_of(const std::string& statements) {
  std::string text = statements;
  for (const auto& [from, to] : {std::pair{"; ", "\n"},
                                 {R"(: (\w+)(<.*>))", " = Placeholder() dtype=$1 shape=$2"},
                                 {R"(: (\w+))", " = Placeholder() dtype=$1"},
                                 {R"( = (\w+<))", " = Const() value=$1"}})
    text = std::regex_replace(text, std::regex(from), to);
  return text;
}

Tensor y_after(const std::string& passes, const std::string& text, const NamedTensors& feeds) {
  return Session(parse(text), {.passes = passes}).run({"y"}, feeds)[0];
}

NamedTensors feeds_for(const std::string& text) {
  const Module module = parse(text);
  NamedTensors feeds;
  for (const Node* node : module.graph.nodes()) {
    if (node->op != "Placeholder") continue;
    Shape shape = node->outputs[0].shape.has_rank() ? node->outputs[0].shape : Shape{3};
    std::ranges::replace(shape, kUnknownDim, 3);
    feeds[node->name] = random_tensor(node->outputs[0].dtype, shape, node->id + 1);
  }
  return feeds;
}

void expect_recorded_results(const std::string& file, const std::string& passes) {
  const Session session(load_module(source_path("test/data/" + file)), {.passes = passes});
  const Graph& graph = session.module().graph;
  ASSERT_TRUE(graph.find("got_0"));
  for (int i = 0; graph.find("got_" + std::to_string(i)); ++i) {
    const Tensor& wanted = *graph.value("wanted_" + std::to_string(i)).constant();
    EXPECT_TRUE(is_nearly(session.run({"got_" + std::to_string(i)})[0], wanted,
                          wanted.dtype() == DType::kFloat16 ? 1e-3 : 1e-5))
        << "result " << i << " with passes " << passes;
  }
}

testing::AssertionResult is_nearly(const Tensor& got, const Tensor& wanted, double tolerance) {
  const auto is_near = [&](double a, double b) {
    return a == b || (std::isnan(a) && std::isnan(b)) ||
           (std::isfinite(b) && std::abs(a - b) <= tolerance * std::max(1.0, std::abs(b)));
  };
  const Tensor a = cast(got, DType::kFloat64);
  const Tensor b = cast(wanted, DType::kFloat64);
  if (Type::of(got) == Type::of(wanted) &&
      std::ranges::equal(a.values<double>(), b.values<double>(), is_near))
    return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "got " << to_string(got, 32) << ", wanted " << to_string(wanted, 32);
}

}  // namespace headrace
