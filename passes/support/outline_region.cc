#include <algorithm>
#include <map>

#include <headrace/formula.h>
#include <headrace/fusion.h>

#include "core/fail.h"
#include "graph/storage/node_places.h"
#include "ops/fusion/fused_op.h"
#include "ops/fusion/fused_program.h"

namespace headrace {
namespace {

/// Whether lowering needs the input's value.
bool is_parameter_in_region(const Node& node, int input) {
  if (Slicer::handles(node)) return input != Slicer::data_input(node);
  if (reduction_of(node.op)) return input == 1;
  const IndexingOp* op = find_indexing_op(node.op);
  return op && std::ranges::count(op->parameters, input) > 0;
}

/// A region's nodes, copied into a function.
class Outline {
 public:
  Outline(const Module& module, const Graph& graph, const Region& region)
      : function{Graph(graph.ops())}, members_(region) {
    copies_of_members_.reserve(region.size());
    for (const Node* node : region) copy(module, *node);
    for (const Node* node : region) {
      // A node that is only waited for, such as a target, must still be computed.
      const std::vector<Use> uses = graph.uses(*node);
      std::vector<bool> is_output(node->outputs.size(), uses.empty());
      for (const Use& use : uses) {
        if (members_.contains(*use.consumer)) continue;
        if (use.port == kControlPort) is_output.assign(is_output.size(), true);
        if (use.port != kControlPort) is_output[use.port] = true;
      }
      for (int port = 0; port < std::ssize(is_output); ++port) {
        if (is_output[port]) add_result(node->output(port));
      }
    }
  }

  Function function;
  std::vector<Value> inputs;
  std::vector<Value> outputs;

 private:
  const Node& add(NodeSpec spec) {
    if (function.body.find(spec.name)) spec.name = function.body.unique_name(spec.name);
    return function.body.add(std::move(spec));
  }

  /// Scalars and indices go inside, where passes can see them and a run need not pass them.
  Value inner(const Value& value, bool is_index) {
    if (const int place = members_.of(*value.node); place >= 0)
      return copies_of_members_[place][value.port];
    const bool is_copied = value.constant() && (is_index || value.constant()->size() == 1);
    const auto [entry, is_new] = copies_.try_emplace({value.node->id, value.port, is_copied});
    if (!is_new) return entry->second;
    const Node& node = *value.node;
    if (is_copied) return entry->second = add({node.op, {}, node.attrs, node.name}).output();
    Attrs attrs = {{"T", value.dtype()}, {"index", inputs.size()}, {"shape", value.shape()}};
    inputs.push_back(value);
    return entry->second = add({"_Arg", {}, std::move(attrs), "in"}).output();
  }

  void copy(const Module& module, const Node& node) {
    std::vector<Value> arguments;
    arguments.reserve(node.inputs.size());
    for (int i = 0; i < std::ssize(node.inputs); ++i) {
      arguments.push_back(inner(node.inputs[i], is_parameter_in_region(node, i)));
    }
    std::vector<Value>& results = copies_of_members_.emplace_back();
    const auto adder = [&](NodeSpec spec) -> const Node& { return add(std::move(spec)); };
    if (node.op == kFusedOp) {
      results = copy_body(module.function(node.attr<FunctionRef>("f").name).body, arguments, adder);
    } else if (node.def->composite) {
      results = copy_formula(node, arguments, adder);
    } else {
      const Node& added = add(
          {node.op, std::move(arguments), node.attrs, node.name, {}, node.device, node.origins});
      for (int port = 0; port < std::ssize(added.outputs); ++port)
        results.push_back(added.output(port));
    }
  }

  void add_result(const Value& value) {
    add({"_Retval",
         {inner(value, false)},
         {{"index", outputs.size()}, {kFusedResultAttr, true}},
         "out"});
    outputs.push_back(value);
  }

  NodePlaces members_;
  std::vector<std::vector<Value>> copies_of_members_;  // by place and port
  std::map<std::tuple<int, int, bool>, Value>
      copies_;  // of others: by id, port, and whether copied
};

}  // namespace

void fuse_region(Rewriter& rewriter, Region region) {
  const std::vector<const Node*> slices = leaders_of(rewriter, region, FusionRole::kSlice);
  region.insert(region.begin(), slices.begin(), slices.end());
  const Node& last = *region.back();
  if (region.size() < 2 || !rewriter.may_rewrite(last)) return;

  std::optional<Outline> outline;
  if (!succeeds([&] { outline.emplace(rewriter.module(), rewriter.graph(), region); }) ||
      !outline) {
    return rewriter.decline(last, "a node of its region is bound to fail");
  }
  std::vector<DType> dtypes;
  std::vector<Shape> shapes;
  for (const Value& output : outline->outputs) {
    dtypes.push_back(output.dtype());
    shapes.push_back(output.shape());
  }
  const FunctionRef function = rewriter.add_function("fused", std::move(outline->function));
  Attrs attrs;  // a braced list would be copied
  attrs.emplace("f", function);
  attrs.emplace("Tout", dtypes);
  attrs.emplace("output_shapes", shapes);
  rewriter.replace_all(region, outline->outputs,
                       rewriter.add({kFusedOp, outline->inputs, std::move(attrs)}));
}

}  // namespace headrace
