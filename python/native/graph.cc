#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <headrace/analysis.h>
#include <headrace/formats.h>
#include <headrace/session.h>

#include "core/fail.h"
#include "formats/codecs.h"
#include "formats/hr/hr_summary.h"
#include "graph/infer.h"
#include "python/native/attrs.h"
#include "python/native/handles.h"
#include "workbench/report/html_report.h"

namespace headrace::python {
namespace {

using ScopePtr = std::shared_ptr<Scope>;

std::vector<NodeHandle> handles(const ScopePtr& scope, const std::vector<const Node*>& nodes) {
  std::vector<NodeHandle> result;
  for (const Node* node : nodes) result.push_back({scope, node});
  return result;
}

std::vector<NodeHandle> function_nodes(const ScopePtr& scope, const std::string& name) {
  const Graph& body = scope->whole_module().function(name).body;
  const auto inner = std::make_shared<Scope>(Scope{scope->document, scope->module, &body});
  if (!scope->document) scope->dependents.push_back(inner);
  return handles(inner, body.nodes());
}

NodeHandle add_in_pass(const ScopePtr& scope, NodeSpec spec, const std::vector<PortHandle>& inputs,
                       const std::vector<NodeHandle>& after) {
  for (const auto& [node, port] : inputs) spec.inputs.push_back(node.get().output(port));
  for (const NodeHandle& node : after) spec.control_inputs.push_back(&node.get());
  return {scope, &scope->rewriter->add(std::move(spec))};
}

/// The node goes into the innermost graph that its inputs come from.
NodeHandle add_node(ScopePtr scope, const std::string& op, const std::vector<PortHandle>& inputs,
                    const nb::dict& attrs, const std::string& name,
                    const std::vector<NodeHandle>& after) {
  const OpDef& def = scope->graph().ops().find(op);
  if (scope->rewriter)
    return add_in_pass(scope, {op, {}, attrs_from_python(attrs, def), name}, inputs, after);
  const auto enter = [&](const NodeHandle& node, int port) {
    if (&Builder::inner(scope->builder(), node.scope->builder()) != scope->writable)
      scope = node.scope;
    return node.expr(port);
  };
  std::vector<Expr> exprs;
  std::vector<Expr> controls;
  for (const auto& [node, port] : inputs) exprs.push_back(enter(node, port));
  for (const NodeHandle& node : after) controls.push_back(enter(node, kControlPort));
  // Before the node is added, since it would stay if naming it failed.
  if (scope->graph().find(name)) reject("duplicate name: another node is named '{}'", name);
  check_plain_name(name);
  const Expr added = scope->builder().op(op, exprs, attrs_from_python(attrs, def), controls);
  return {scope, &(name.empty() ? added : added.named(name)).node()};
}

void bind_node(nb::module_& module) {
  nb::class_<NodeHandle>(module, "Node")
      .def_prop_ro("scope", [](const NodeHandle& self) { return self.scope; })
      .def_prop_ro(
          "address",
          [](const NodeHandle& self) { return reinterpret_cast<std::uintptr_t>(self.node); })
      .def_prop_ro("name", [](const NodeHandle& self) { return self.get().name; })
      .def_prop_ro("op", [](const NodeHandle& self) { return self.get().op; })
      .def_prop_ro("device", [](const NodeHandle& self) { return self.get().device; })
      .def_prop_ro("origins", [](const NodeHandle& self) { return self.get().origins; })
      .def_prop_ro("attrs",
                   [](const NodeHandle& self) { return attrs_to_python(self.get().attrs); })
      .def_prop_ro("output_count", [](const NodeHandle& self) { return self.get().outputs.size(); })
      .def_prop_ro("inputs",
                   [](const NodeHandle& self) {
                     std::vector<PortHandle> inputs;
                     for (const Value& input : self.get().inputs)
                       inputs.emplace_back(NodeHandle{self.scope, input.node}, input.port);
                     return inputs;
                   })
      .def_prop_ro("control_inputs",
                   [](const NodeHandle& self) {
                     return handles(self.scope, self.scope->graph().control_inputs(self.get()));
                   })
      .def_prop_ro("consumers",
                   [](const NodeHandle& self) {
                     std::vector<NodeHandle> consumers;
                     for (const Use& use : self.scope->graph().uses(self.get()))
                       consumers.push_back({self.scope, use.consumer});
                     return consumers;
                   })
      .def("dtype", [](const NodeHandle& self,
                       int port) { return to_string(self.get().outputs.at(port).dtype); })
      .def("shape", [](const NodeHandle& self, int port) {
        return shape_to_python(self.get().outputs.at(port).shape);
      });
}

nb::bytes serialized(const Scope& scope, GraphFormat format) {
  const std::string bytes = serialize_module(scope.whole_module(), format);
  return nb::bytes(bytes.data(), bytes.size());
}

void bind_scope(nb::module_& module) {
  nb::class_<Scope>(module, "Scope")
      .def("nodes", [](const ScopePtr& self) { return handles(self, self->graph().nodes()); })
      .def("sinks", [](const ScopePtr& self) { return handles(self, sinks(self->graph())); })
      .def("size", [](const Scope& self) { return self.graph().size(); })
      .def("contains", [](const Scope& self,
                          const std::string& name) { return self.graph().find(name) != nullptr; })
      .def("node",
           [](const ScopePtr& self, const std::string& name) {
             return NodeHandle{self, &self->graph().node(name)};
           })
      .def("value",
           [](const ScopePtr& self, const std::string& name) {
             const Value value = self->graph().value(name);
             return PortHandle({self, value.node}, value.port);
           })
      .def("functions",
           [](const ScopePtr& self) {
             std::map<std::string, std::vector<NodeHandle>> functions;
             for (const auto& entry : self->whole_module().functions)
               functions[entry.first] = function_nodes(self, entry.first);
             return functions;
           })
      .def("function", function_nodes)
      .def("unsupported_ops",
           [](const Scope& self) { return unsupported_ops(self.whole_module()); })
      .def("with_input_shapes",
           [](const Scope& self, const std::map<std::string, nb::object>& given) {
             std::map<std::string, Shape> shapes;
             for (const auto& [name, dims] : given) shapes[name] = shape_from_python(dims);
             return main_scope(with_input_shapes(self.whole_module(), shapes));
           })
      .def("add", add_node)
      .def(
          "to_text",
          [](const Scope& self) { return serialize_module(self.whole_module(), GraphFormat::kHr); })
      .def("to_summary", [](const Scope& self) { return summarize_module(self.whole_module()); })
      .def("to_html", [](const Scope& self) { return workbench::graph_page(self.whole_module()); })
      .def("to_graph_def",
           [](const Scope& self) { return serialized(self, GraphFormat::kGraphDef); })
      .def("to_onnx", [](const Scope& self) { return serialized(self, GraphFormat::kOnnx); })
      .def("has_interface",
           [](const Scope& self) { return !self.whole_module().interface.outputs.empty(); })
      .def("interface", [](const Scope& self) {
        const auto names_in = [](const std::vector<Interface::Entry>& entries) {
          std::vector<std::string> names;
          for (const Interface::Entry& entry : entries) names.push_back(entry.name);
          return names;
        };
        const Interface& interface = self.whole_module().interface;
        return std::pair(names_in(interface.inputs), names_in(interface.outputs));
      });
}

auto optimize_scope(const Scope& scope, const std::vector<std::string>& feeds,
                    const std::vector<std::string>& fetches,
                    const std::vector<std::string>& targets, const std::string& passes) {
  const Module source = Module(scope.whole_module());  // another thread may add to the original
  PassReport report;
  Module result(op_registry());
  work_on_graphs([&](const auto& /*should_cancel*/) {
    result = optimize(source, {feeds, fetches, targets}, passes, &report);
  });
  std::vector<std::tuple<std::string, int, int, double>> rows;
  for (const auto& [name, runs, rewrites, seconds] : report.passes)
    rows.emplace_back(name, runs, rewrites, seconds);
  return std::pair(main_scope(std::move(result)), rows);
}

}  // namespace

ScopePtr main_scope(Module module) {
  const auto document = std::make_shared<Document>(std::move(module));
  return std::make_shared<Scope>(
      Scope{document, &document->module, &document->module.graph, &document->builder});
}

const Node& NodeHandle::get() const {
  scope->graph();
  if (node->is_erased) reject("stale node handle: {} has been erased", node->describe());
  return *node;
}

const Module& Scope::whole_module() const {
  graph();
  return *module;
}

const Graph& Scope::graph() const {
  if (!readable)
    reject(
        "stale node handle: a node of a pass or of a dataset's function was used outside that "
        "function");
  return *readable;
}

Builder& Scope::builder() const {
  graph();
  if (!writable) reject("a finished function cannot be added to");
  return *writable;
}

void bind_graph(nb::module_& module) {
  bind_node(module);
  bind_scope(module);
  module.def("empty_graph", [] { return main_scope(Module(op_registry())); });
  module.def("parse", [](const nb::bytes& bytes, const std::string& extension) {
    const std::string_view view(bytes.c_str(), bytes.size());
    Module parsed(op_registry());
    work_on_graphs([&](const auto& /*should_cancel*/) {
      parsed = parse_module(view, format_of("graph" + extension).value());
    });
    return main_scope(std::move(parsed));
  });
  module.def("optimize", optimize_scope);
  module.def("defaults_to_text", [](const std::string& op, const std::string& attr) {
    const Attrs& defaults = op_registry().find(op).defaults;
    return defaults.contains(attr) && defaults.at(attr).get_if<std::string>() != nullptr;
  });
  module.def("is_elementwise", [](const std::string& op) {
    return (op_registry().find(op).traits & kElementwise) != 0;
  });
}

}  // namespace headrace::python
