#include <map>

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/vector.h>

#include <headrace/ops.h>
#include <headrace/rule.h>
#include <headrace/symbolic_shapes.h>

#include "core/fail.h"
#include "graph/infer.h"
#include "python/native/arrays.h"
#include "python/native/attrs.h"
#include "python/native/handles.h"

namespace headrace::python {
namespace {

Term op_term(const std::string& op, const std::vector<Term>& operands, const nb::dict& attrs,
             const Term::AttrVariables& attr_variables) {
  const Attrs given = attrs_from_python(attrs, op_registry().find(op));
  Attrs named = given;
  for (const auto& entry : attr_variables) named.emplace(entry.first, 0);
  check_spelling(op_registry(), op, named);
  return Term::op(op, operands, given, attr_variables);
}

int output_count(const Term& term) {
  const OpDef& def = op_registry().find(term.name());
  if (def.type_rule) return 1;
  int count = 0;
  for (const ArgDef& arg : def.outputs)
    count += arg_size({.def = &def, .attrs = term.attrs()}, arg);
  return count;
}

/// A known size is a number, and an open one a text that is the same wherever it is.
nb::object symbolic_shape(const NodeHandle& node, int port) {
  const Value value = node.get().output(port);
  if (!value.shape().has_rank()) return nb::none();
  SymbolicShapes symbolic(64);
  nb::list sizes;
  for (const SymbolicSize& size : symbolic.shape_of(value)) {
    std::string text = std::to_string(size.factor);
    for (const OpenSize& symbol : size.symbols)
      text += fmt::format("*{}:{}[{}]", symbol.node_id, symbol.port, symbol.axis);
    sizes.append(size.is_number() ? nb::cast(size.factor) : nb::cast(text));
  }
  return sizes;
}

/// `callee(values, attrs)` returns the terms to build, or the reason why not.
Match build_in_python(nb::handle callee, const Bindings& bindings, Rewriter& rewriter) {
  const WithGil with_gil;
  const TemporaryScope scope({nullptr, &rewriter.module(), &rewriter.graph()});
  std::map<std::string, PortHandle> ports;
  for (const auto& [name, value] : bindings.values)
    ports.emplace(name, PortHandle({scope.get(), value.node}, value.port));
  try {
    const nb::object answer =
        entering_python([&] { return callee(ports, attrs_to_python(bindings.attrs)); });
    if (nb::isinstance<nb::str>(answer)) return Decline{nb::cast<std::string>(answer)};
    return bindings.build(rewriter, nb::cast<std::vector<Term>>(answer));
  } catch (const nb::python_error& error) {
    throw_as_error(error);
  }
}

/// Keeps a rule alive without Python, whose objects may be gone when a pass is.
struct RuleHandle {
  std::shared_ptr<const Rule> rule;
};

RuleHandle make_rule(const std::string& name, const std::vector<Term>& before,
                     const std::vector<Term>& after, const std::optional<nb::callable>& build,
                     const std::vector<std::string>& dtypes, bool is_exact, bool needs_sole_use,
                     const std::vector<double>& examples) {
  Rule rule{.name = name,
            .before = before,
            .after = after,
            .is_exact = is_exact,
            .needs_sole_use = needs_sole_use,
            .examples = examples};
  for (const std::string& dtype : dtypes) rule.dtypes.push_back(parse_dtype(dtype).value());
  if (build) {
    // Never released, like the pass itself, which outlives the interpreter.
    rule.build = [callee = nb::object(*build).release()](const Bindings& bindings,
                                                         Rewriter& rewriter) {
      return build_in_python(callee, bindings, rewriter);
    };
  }
  return {RuleSet::checked(std::move(rule))};
}

void add_rule_pass(const std::string& name, const std::string& summary,
                   const std::vector<RuleHandle>& handles, bool replaces) {
  RuleSet::Rules rules;
  rules.reserve(handles.size());
  for (const RuleHandle& handle : handles) rules.push_back(handle.rule);
  Pass pass = rule_pass(name, std::make_shared<const RuleSet>(std::move(rules)));
  if (!summary.empty()) pass.summary = summary;
  replaces ? pass_registry().replace(std::move(pass)) : pass_registry().add(std::move(pass));
}

}  // namespace

void bind_rules(nb::module_& module) {
  nb::class_<Term>(module, "Term")
      .def_static("variable", &Term::variable)
      .def_static("literal",
                  [](nb::handle array) {
                    return Term::literal(borrow_tensor(array, DType::kUnknown, "a literal").tensor);
                  })
      .def_static("op", op_term)
      .def("output", &Term::operator[])
      .def("output_count", output_count)
      .def("__str__", [](const Term& self) { return to_string(self); });
  const nb::class_<RuleHandle> rule(module, "Rule");
  module.def("make_rule", make_rule);
  module.def("add_rule_pass", add_rule_pass);
  module.def("symbolic_shape", symbolic_shape);
}

}  // namespace headrace::python
