#include "workbench/random/any_op.h"

#include "core/dispatch.h"
#include "workbench/random/plausible.h"

namespace headrace::workbench {
namespace {

/// The attribute for the result's dtype, where neither the inputs nor a default give it.
std::optional<std::string> free_type_attr(const OpDef& def) {
  const std::string& name = def.outputs[0].type_attr;
  const bool is_free = !name.empty() && !def.defaults.contains(name) &&
                       std::ranges::count(def.inputs, name, &ArgDef::type_attr) == 0;
  return is_free ? std::optional(name) : std::nullopt;
}

bool has_kernel_for(const OpDef& def, const std::vector<Tensor>& inputs, const Attrs& attrs) {
  return succeeds([&] {
    Module module(op_registry());
    Builder builder(module);
    std::vector<Expr> constants;
    for (const Tensor& input : inputs) constants.push_back(builder.constant(input));
    const std::string name = builder.op(def.name, constants, attrs).name();
    Session(std::move(module), {"none", 1, 1}).run({name});
  });
}

/// Only an op's kernel knows which dtypes it takes, so each is tried once.
const std::vector<DType>& accepted_dtypes(const OpDef& def) {
  static thread_local std::map<std::string, std::vector<DType>> known;
  const auto [entry, is_new] = known.try_emplace(def.name);
  if (!is_new) return entry->second;
  Attrs attrs;
  if (const auto name = free_type_attr(def)) attrs.emplace(*name, DType::kFloat32);
  for (const DType dtype : kGrownDTypes) {
    std::vector<Tensor> inputs;
    inputs.reserve(def.inputs.size());
    for (const ArgDef& arg : def.inputs)
      inputs.push_back(Tensor::zeros(arg.type_attr.empty() ? arg.dtype : dtype, {0}));
    if (inputs.back().dtype() == dtype && has_kernel_for(def, inputs, attrs))
      entry->second.push_back(dtype);
  }
  return entry->second;
}

}  // namespace

const std::vector<const OpDef*>& elementwise_defs() {
  static const std::vector<const OpDef*> defs = [] {
    std::vector<const OpDef*> found;
    for (const std::string& name : op_registry().names()) {
      const OpDef& def = op_registry().find(name);
      if ((def.traits & kElementwise) != 0) found.push_back(&def);
    }
    return found;
  }();
  return defs;
}

Grown apply_elementwise(GraphGrower& g, const OpDef& def, const Grown& x) {
  std::vector<Grown> inputs;
  Attrs attrs;
  const std::size_t position = def.inputs.size() - 1 - g.below(def.inputs.size() > 1 ? 2 : 1);
  for (const ArgDef& arg : def.inputs) {
    const DType dtype = arg.type_attr.empty() ? arg.dtype : x.dtype();
    const bool takes_x = inputs.size() == position && dtype == x.dtype();
    inputs.push_back(takes_x ? x : g.partner(x, dtype));
  }
  if (const auto name = free_type_attr(def)) attrs.emplace(*name, g.any_dtype());
  for (const auto& [name, value] : def.defaults) {
    if (value.get_if<float>() && g.percent(70))
      attrs.emplace(name, g.one_of<float>({0, 0.3F, -1, 2}));
  }
  if (def.name.ends_with("Equal") && g.percent(20))
    attrs.emplace("incompatible_shape_error", false);
  return g.apply(def.name, inputs, attrs);
}

void grow_any_elementwise(GraphGrower& g) {
  const OpDef& def = *g.one_of(elementwise_defs());
  const std::vector<DType>& dtypes = accepted_dtypes(def);
  if (dtypes.empty()) reject("{} has no kernel", def.name);
  const Grown x = g.pick();
  const DType usual = std::ranges::count(dtypes, DType::kInt32) > 0 && dtypes[0] != DType::kFloat32
                          ? DType::kInt32
                          : dtypes[0];
  if (g.taste().is_tame && contains(kComplexes, usual))
    reject("{} is for complex numbers", def.name);
  apply_elementwise(g, def,
                    std::ranges::count(dtypes, x.dtype()) > 0
                        ? x
                        : g.pick(g.taste().is_tame ? usual : g.one_of(dtypes)));
}

Grown apply_any(GraphGrower& g, const OpDef& def, Grown x) {
  if (def.traits & kStateful) reject("{} needs a state", def.name);
  if (def.traits & kElementwise) {
    const std::vector<DType>& dtypes = accepted_dtypes(def);
    if (!dtypes.empty() && std::ranges::count(dtypes, x.dtype()) == 0) x = g.pick(dtypes[0]);
    return apply_elementwise(g, def, x);
  }
  const std::size_t count = plausible_operand_count(def, g.engine());
  const std::size_t first = first_data_operand(def, count);
  const ArgDef& main = arg_at(def, count, first);
  const DType dtype =
      is_index_arg(main) ? DType::kInt32 : (main.type_attr.empty() ? main.dtype : x.dtype());
  const Shape shape = plausible_first_shape(def, x.shape(), g.engine());
  if (dtype != x.dtype() || shape != x.shape()) x = g.input(dtype, shape);
  if (x.example.size() > 5000) reject("too large to grow from");
  const Attrs attrs = plausible_attrs(def, x.shape(), g.engine());
  std::vector<Grown> inputs;
  for (std::size_t i = 0; i < count; ++i) {
    const ArgDef& arg = arg_at(def, count, i);
    if (i == first) {
      inputs.push_back(x);
    } else if (is_index_arg(arg)) {
      inputs.push_back(g.constant(plausible_indices(def, arg, x.shape(), g.engine())));
    } else {
      const DType own = arg.type_attr.empty()
                            ? arg.dtype
                            : (arg.type_attr == main.type_attr ? dtype : DType::kFloat32);
      inputs.push_back(g.like(own, plausible_shape(def, arg, x.shape(), attrs, g.engine())));
    }
  }
  return g.apply(def.name, inputs, attrs);
}

}  // namespace headrace::workbench
