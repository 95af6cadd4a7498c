#include "graph/composite.h"

#include <algorithm>

#include <boost/container_hash/hash.hpp>

#include <headrace/analysis.h>
#include <headrace/builder.h>
#include <headrace/formula.h>

#include "core/fail.h"

namespace headrace {
namespace {

/// Enough for axes, sizes and scalars. A formula that saw weights would serve one node only.
const Tensor* small_constant(const Value& value) {
  constexpr std::int64_t kMostElements = 64;
  return value.constant() && value.constant()->size() <= kMostElements ? value.constant() : nullptr;
}

/// Tracing a formula infers its nodes, and so traces the composites among them.
class FormulaNesting {
 public:
  FormulaNesting() {
    constexpr int kMostDepth = 32;
    if (depth == kMostDepth)
      fail(ErrorCode::kResourceExhausted, "formulas are nested over {} deep", kMostDepth);
    ++depth;
  }
  FormulaNesting(const FormulaNesting&) = delete;
  FormulaNesting& operator=(const FormulaNesting&) = delete;
  ~FormulaNesting() { --depth; }

 private:
  static inline thread_local int depth = 0;
};

/// Without the nodes that no result needs. Throws if the formula is not a pure function.
Graph needed_part(const Graph& traced) {
  const std::vector<bool> is_needed = traced.reachable_from(traced.results());
  Graph formula(traced.ops());
  std::vector<const Node*> copies(traced.id_limit());
  for (const Node* node : traced.nodes()) {
    if (node->has(kStateful) || node->op.starts_with("Placeholder"))
      reject("its formula has {}, but must be pure: take that value as an input", node->describe());
    if (!traced.control_inputs(*node).empty()) reject("its formula cannot have control inputs");
    if (is_needed[node->id] || node->op == "_Arg")
      copies[node->id] = &formula.add(traced.spec_of(*node, copies));
  }
  return formula;
}

bool has_unknown_input(const Node& node) {
  return std::ranges::count(node.inputs, DType::kUnknown, &Value::dtype) > 0;
}

}  // namespace

std::size_t detail::Composite::KeyHash::operator()(const Key& key) const {
  std::size_t hash = 0;
  for (const Type& type : key.inputs) boost::hash_combine(hash, Attr(type.shape).hash());
  for (const Attrs* attrs : {&key.constants, &key.attrs}) {
    for (const auto& attr : *attrs) boost::hash_combine(hash, attr.second.hash());
  }
  return hash;
}

std::shared_ptr<const Graph> detail::Composite::formula_for(const Node& node) {
  Key key{.attrs = node.attrs};
  for (const Value& input : node.inputs) {
    if (const Tensor* constant = small_constant(input))
      key.constants.emplace(std::to_string(key.inputs.size()), *constant);
    key.inputs.push_back({input.dtype(), input.shape()});
  }
  std::unique_lock lock(mutex_);
  if (const auto known = formulas_.find(key); known != formulas_.end()) return known->second;
  lock.unlock();  // the rule may wait for Python, or use this op again
  auto formula = std::make_shared<const Graph>(trace(node));
  lock.lock();
  constexpr std::size_t kMostFormulas = 1024;
  if (formulas_.size() == kMostFormulas) formulas_.clear();
  return formulas_.try_emplace(std::move(key), std::move(formula)).first->second;
}

Graph detail::Composite::trace(const Node& node) const {
  const FormulaNesting nesting;
  Module module(*ops);
  Builder builder(module);
  std::vector<Expr> inputs;
  for (const Value& input : node.inputs) {
    const Expr argument = builder.op(
        "_Arg", {}, {{"T", input.dtype()}, {"index", inputs.size()}, {"shape", input.shape()}});
    inputs.push_back(small_constant(input) ? builder.constant(*input.constant()) : argument);
  }
  const std::vector<Expr> results = rule_(node, inputs);
  if (results.empty()) reject("its formula has no result");
  if (!module.functions.empty()) reject("its formula cannot define functions");
  for (std::size_t i = 0; i < results.size(); ++i)
    builder.op("_Retval", {results[i]}, {{"index", i}});
  return needed_part(module.graph);
}

std::shared_ptr<const Graph> formula_of(const Node& node) {
  if (!node.def->composite) return nullptr;
  // An op that has been defined again means the same in all graphs, old and new.
  const OpDef& newest = node.def->composite->ops->find(node.op);
  if (!newest.composite) reject("its op has been defined again, and has no formula now");
  if (has_unknown_input(node))
    fail(ErrorCode::kUnimplemented, "the dtype of an input is not known");
  return newest.composite->formula_for(node);
}

std::vector<Type> formula_types(const Node& node) {
  const std::shared_ptr<const Graph> formula = formula_of(node);
  std::vector<Type> types;
  for (const Node* result : formula->results()) types.push_back(result->inputs[0].type());
  return types;
}

std::vector<Shape> formula_shapes(const Node& node) {
  std::vector<Shape> shapes;
  for (const Type& type : formula_types(node)) shapes.push_back(type.shape);
  return shapes;
}

bool formula_cannot_fail(const Node& node) {
  std::shared_ptr<const Graph> formula;
  return succeeds([&] { formula = formula_of(node); }) &&
         std::ranges::none_of(formula->nodes(), &Node::may_fail);
}

std::vector<Value> copy_formula(const Node& node, std::span<const Value> arguments,
                                const std::function<const Node&(NodeSpec)>& add,
                                const std::function<bool(const Node&)>& stays) {
  const std::shared_ptr<const Graph> formula = formula_of(node);
  std::vector<std::vector<Value>> copies(formula->id_limit());
  const auto copy_of = [&](const Value& value) { return copies[value.node->id][value.port]; };
  for (const Node* step : formula->nodes()) {
    std::vector<Value>& outputs = copies[step->id];
    std::vector<Value> inputs(step->inputs.size());
    std::ranges::transform(step->inputs, inputs.begin(), copy_of);
    if (step->op == "_Arg") {
      outputs = {arguments[step->attr<std::int64_t>("index")]};
    } else if (step->def->composite && !(stays && stays(*step))) {
      outputs = copy_formula(*step, inputs, add, stays);
    } else if (step->op != "_Retval") {
      const Node& copy =
          add({step->op, inputs, step->attrs, node.name + "/" + step->name, {}, node.device});
      for (int port = 0; port < std::ssize(copy.outputs); ++port) outputs.push_back({&copy, port});
    }
  }
  std::vector<Value> results;
  for (const Node* result : formula->results()) results.push_back(copy_of(result->inputs[0]));
  return results;
}

void expand_composites(Rewriter& rewriter, const std::function<bool(const Node&)>& stays) {
  if (!has_op_that(rewriter.graph(), [](const OpDef& def) { return def.composite != nullptr; }))
    return;
  const auto add = [&](NodeSpec spec) -> const Node& { return rewriter.add(std::move(spec)); };
  rewriter.for_each_node([&](const Node& node) {
    if (node.def->composite && !has_unknown_input(node) && !(stays && stays(node)))
      rewriter.replace(node, copy_formula(node, node.inputs, add, stays));
  });
}

}  // namespace headrace
