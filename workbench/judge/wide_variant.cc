#include <headrace/dtype_sets.h>

#include "graph/infer.h"
#include "workbench/judge/variant_writer.h"
#include "workbench/judge/variants.h"

namespace headrace::workbench {
namespace {

class WideWriter final : public VariantWriter {
 public:
  using VariantWriter::VariantWriter;

 private:
  std::vector<Value> compute(const Node& node, NodeSpec spec) override {
    const auto is_complex = [](DType dtype) { return contains(kComplexes, dtype); };
    if (node.inputs.empty() || node.outputs.empty() ||
        std::ranges::any_of(node.inputs, is_complex, &Value::dtype) ||
        std::ranges::any_of(node.outputs, is_complex, &Type::dtype) ||
        !widen_types(*node.def, spec.attrs))
      return {};
    const std::vector<Type> declared = declared_inputs({.def = node.def, .attrs = spec.attrs});
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (declared[i].dtype == node.inputs[i].dtype()) continue;
      Value& wide = wide_[{node.inputs[i].node, node.inputs[i].port}];
      if (!wide.node) wide = converted(spec.inputs[i], DType::kFloat64);
      spec.inputs[i] = wide;
    }
    const Node& copy = add(std::move(spec));
    std::vector<Value> results;
    for (int port = 0; port < std::ssize(node.outputs); ++port) {
      if (copy.outputs[port].dtype == DType::kFloat64) wide_[{&node, port}] = copy.output(port);
      results.push_back(converted(copy.output(port), node.outputs[port].dtype));
    }
    return results;
  }

  static bool widen_types(const OpDef& def, Attrs& attrs) {
    bool has_changed = false;
    for (const auto* args : {&def.inputs, &def.outputs}) {
      for (const ArgDef& arg : *args) {
        const auto attr = attrs.find(arg.type_attr);
        const DType* dtype = attr == attrs.end() ? nullptr : attr->second.get_if<DType>();
        if (!dtype || widened(*dtype) != DType::kFloat32) continue;
        attr->second = DType::kFloat64;
        has_changed = true;
      }
    }
    return has_changed;
  }

  Value converted(const Value& value, DType dtype) {
    return value.dtype() == dtype ? value : add({"Cast", {value}, {{"DstT", dtype}}}).output();
  }

  std::map<ValueKey, Value> wide_;
};

}  // namespace

Subject in_float64(const Subject& subject) {
  return variant_of(subject, [](const Graph& graph, const std::set<std::string>& fed) {
    return WideWriter(graph, fed).write();
  });
}

}  // namespace headrace::workbench
