#include "formats/tf1_flow/flow_functions.h"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "core/fail.h"
#include "formats/codecs.h"

namespace headrace::flow {
namespace {

int add_filler(FlowGraph& graph, DType dtype) {
  if (dtype == DType::kResource) {
    const Attrs attrs = {
        {"dtype", DType::kBool}, {"shape", Shape()}, {"shared_name", "untaken_branch_filler"}};
    return graph.add({{"VarHandleOp", {}, attrs, "filler"}, {}, {dtype}});
  }
  if (dtype == DType::kVariant) {
    const Edge unknown{graph.add_constant("filler/size", Tensor::scalar(-1))};
    const Attrs attrs = {{"element_dtype", DType::kBool}, {"shape_type", DType::kInt32}};
    return graph.add({{"EmptyTensorList", {}, attrs, "filler"}, {unknown, unknown}, {dtype}});
  }
  // Only a branch with an unknown op has values of other dtypes, and then neither branch can run.
  return graph.add_constant("filler", Tensor(size_of(dtype) > 0 ? dtype : DType::kBool, Shape{0}));
}

void add_retval(FlowGraph& graph, Edge value, int index) {
  const Attrs attrs = {{"T", graph.dtype(value)}, {"index", index}};
  graph.add({{"_Retval", {}, attrs, fmt::format("result_{}{}", index, kResultSuffix)}, {value}});
}

}  // namespace

void Library::spend(std::int64_t weight) {
  weight_left -= weight;
  if (weight_left < 0) {
    fail(ErrorCode::kResourceExhausted,
         "its TensorFlow 1 control flow is so entangled that it would grow too large as If and "
         "While");
  }
}

FunctionRef Library::add(std::string_view hint, FlowGraph body) {
  spend(body.weight());
  std::string base(hint);
  for (char& letter : base) {
    if (!std::isalnum(static_cast<unsigned char>(letter))) letter = '_';
  }
  if (!std::isalpha(static_cast<unsigned char>(base[0]))) base.insert(0, "f");
  std::string name = base;
  for (std::size_t n = module.functions.size();
       module.functions.contains(name) || reserved_names.contains(name); ++n)
    name = fmt::format("{}_{}", base, n);
  return module.add_function(name, {assemble(module.graph.ops(), std::move(body).to_nodes())});
}

int Captures::index_of(Edge value) {
  const auto [entry, is_new] = indices.try_emplace(value, static_cast<int>(values.size()));
  if (is_new) values.push_back(value);
  return entry->second;
}

Outline::Outline(const FlowGraph& source, const std::vector<int>& members, Captures& captures)
    : source_(source), captures_(captures) {
  for (const int id : members) copies_[id] = body_.add(source[id]);
  for (const int id : members) {
    std::vector<Edge>& inputs = body_[copies_[id]].inputs;
    for (int i = 0; i < std::ssize(inputs); ++i) {
      const bool takes_ref = std::ranges::count(source[id].ref_inputs, i) > 0;
      inputs[i] = takes_ref ? copy_of_ref(inputs[i]) : copy_of(inputs[i]);
    }
    std::erase(inputs, Edge());
  }
}

Edge Outline::copy_of(Edge edge) {
  if (const auto copy = copies_.find(edge.node); copy != copies_.end())
    return {copy->second, edge.port};
  if (!edge.is_control()) return {argument(captures_.index_of(edge))};
  captures_.waits.insert(edge.node);
  return {};
}

Edge Outline::copy_of_ref(Edge ref) {
  const Vertex& producer = source_[ref.node];
  if (copies_.contains(ref.node) || !producer.variable) return copy_of(ref);
  captures_.waits.insert(ref.node);
  return {body_.add_alias(producer.variable->name + "/alias", producer)};
}

int Outline::argument(int index) {
  for (int next = static_cast<int>(arguments_.size()); next <= index; ++next) {
    const DType dtype = source_.dtype(captures_.values[next]);
    const Attrs attrs = {{"T", dtype}, {"index", next}};
    arguments_.push_back(
        body_.add({{"_Arg", {}, attrs, fmt::format("argument_{}", next)}, {}, {dtype}}));
  }
  return arguments_[index];
}

void Outline::add_result(Edge value) { add_retval(body_, copy_of(value), result_count_++); }

void Outline::add_filler_result(DType dtype) {
  add_retval(body_, {add_filler(body_, dtype)}, result_count_++);
}

void Outline::add_target(int id) {
  if (const Edge copy = copy_of(after(id)); copy != Edge()) targets_.push_back(copy);
}

FlowGraph Outline::finish() && {
  if (!captures_.values.empty()) argument(static_cast<int>(captures_.values.size()) - 1);
  if (!targets_.empty())
    body_.add({{"_Target", {}, {}, fmt::format("effects{}", kTargetSuffix)}, targets_});
  return std::move(body_);
}

void make_failure(Vertex& vertex, const std::string& message, Library& library) {
  FlowGraph body;
  const Edge never{body.add_constant("never", Tensor::scalar(false))};
  const Edge reason{body.add_constant("reason", Tensor::scalar(message))};
  const int check = body.add({{"Assert", {}, {}, "refuse"}, {never, reason}});
  body.add({{"_Target", {}, {}, fmt::format("effects{}", kTargetSuffix)}, {after(check)}});
  for (int i = 0; i < std::ssize(vertex.dtypes); ++i)
    add_retval(body, {add_filler(body, vertex.dtypes[i])}, i);
  // If it were inlined, the fillers' shapes would reach the consumers.
  vertex.become("StatefulPartitionedCall",
                {{"f", library.add(vertex.spec.name + "_failure", std::move(body))},
                 {"Tout", vertex.dtypes},
                 {"_noinline", true}});
  vertex.inputs.clear();
  vertex.is_stateful = true;
}

}  // namespace headrace::flow
