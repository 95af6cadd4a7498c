#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/vector.h>

#include <headrace/fusion.h>
#include <headrace/inlining.h>
#include <headrace/ops.h>
#include <headrace/pass.h>

#include "core/fail.h"
#include "python/native/attrs.h"
#include "python/native/handles.h"

namespace headrace::python {
namespace {

Rewriter& rewriter_of(const NodeHandle& node) {
  node.get();
  if (!node.scope->rewriter)
    reject("node '{}' is not of the graph that the pass was given", node.node->name);
  return *node.scope->rewriter;
}

/// `function(scope, node, options)` is called on each node of `ops` or, with none, once without a
/// node. `words` are the strings in its source, some of which may name further ops.
void add_pass(const std::string& name, const std::string& summary,
              const std::vector<std::string>& ops, const nb::callable& function,
              const nb::dict& options, bool is_exact, const std::vector<std::string>& words,
              bool replaces) {
  // Never released, like the pass itself, which outlives the interpreter.
  const nb::handle callee = nb::object(function).release();
  const auto run = [callee, ops](Rewriter& rewriter, const PassContext& context) {
    const WithGil with_gil;
    const TemporaryScope scope(
        {nullptr, &rewriter.module(), &rewriter.graph(), nullptr, &rewriter, &context});
    const nb::dict values = attrs_to_python(context.options);
    if (ops.empty()) {
      call_users_code(callee, scope.get(), nb::none(), values);
      return;
    }
    rewriter.for_each_node([&](const Node& node) {
      if (std::ranges::count(ops, node.op) > 0)
        call_users_code(callee, scope.get(), NodeHandle{scope.get(), &node}, values);
    });
  };
  Pass pass{name, summary, run, attrs_from_python(options), is_exact};
  pass.ops = ops;
  for (const std::string& word : words) {
    if ((op_registry().find(word).traits & kUnknownOp) == 0 &&
        std::ranges::count(pass.ops, word) == 0)
      pass.ops.push_back(word);
  }
  replaces ? pass_registry().replace(std::move(pass)) : pass_registry().add(std::move(pass));
}

}  // namespace

void bind_passes(nb::module_& module) {
  module.def("add_pass", add_pass);
  module.def("suggest_op", [](const std::string& op) {
    return (op_registry().find(op).traits & kUnknownOp) != 0
               ? did_you_mean(op, op_registry().names(), 2)
               : "";
  });
  module.def("replace", [](const NodeHandle& node, const std::vector<PortHandle>& ports) {
    std::vector<Value> values;
    for (const auto& [producer, port] : ports) values.push_back(producer.get().output(port));
    return rewriter_of(node).replace(node.get(), values);
  });
  module.def("replace_by_node", [](const NodeHandle& node, const NodeHandle& replacement) {
    return rewriter_of(node).replace(node.get(), replacement.get());
  });
  module.def("fuse", [](const std::vector<NodeHandle>& handles) {
    std::vector<const Node*> nodes;
    for (const NodeHandle& handle : handles) nodes.push_back(&handle.get());
    if (nodes.empty()) return false;
    Rewriter& rewriter = rewriter_of(handles[0]);
    return fuse_nodes(rewriter, *handles[0].scope->pass, nodes);
  });
  module.def("keep_unfused",
             [](const NodeHandle& node) { return keep_unfused(rewriter_of(node), node.get()); });
  module.def("inline_call",
             [](const NodeHandle& node) { return inline_call(rewriter_of(node), node.get()); });
  module.def("adopt_function", [](const Scope& scope, const Scope& source) {
    scope.graph();
    const auto& functions = source.whole_module().functions;
    if (functions.size() != 1) reject("a function that a pass adds cannot define others");
    return scope.rewriter->add_function(functions.begin()->first, functions.begin()->second).name;
  });
  module.def("target_device", [](const Scope& scope) {
    scope.graph();
    return std::string(scope.pass->device);
  });
  module.def("decline", [](const NodeHandle& node, const std::string& reason) {
    rewriter_of(node).decline(node.get(), reason);
  });
}

}  // namespace headrace::python
