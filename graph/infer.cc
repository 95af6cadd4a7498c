#include "graph/infer.h"

#include <headrace/tensor_name.h>

#include "core/fail.h"

namespace headrace {
namespace {

bool names_functions(const Attr& attr) {
  const auto* list = attr.get_if<Attr::List>();
  return list ? std::ranges::all_of(*list, names_functions) : attr.get_if<FunctionRef>() != nullptr;
}

/// Sets what the inputs say of the attributes that are still missing.
void add_implied_attrs(const Node& node, Attrs& attrs) {
  const std::vector<ArgDef>& args = node.def->inputs;
  const auto variadic_count = std::ranges::count_if(args, &ArgDef::is_variadic);
  const auto variadic_size = std::ssize(node.inputs) - (std::ssize(args) - variadic_count);
  // Nothing tells where one variadic input ends and another begins.
  if (variadic_count > 1 || variadic_size < 0) return;
  auto input = node.inputs.begin();
  for (const ArgDef& arg : args) {
    const std::span<const Value> values(input, arg.is_variadic() ? variadic_size : 1);
    input += std::ssize(values);
    if (!arg.count_attr.empty()) attrs.try_emplace(arg.count_attr, values.size());
    if (arg.is_list) {
      std::vector<DType> dtypes;
      for (const Value& value : values) dtypes.push_back(value.dtype());
      attrs.try_emplace(arg.type_attr, dtypes);
    } else if (!arg.type_attr.empty()) {
      for (const Value& value : values) {
        if (value.node->has(kUnknownOp)) continue;
        attrs.try_emplace(arg.type_attr, value.dtype());
        break;
      }
    }
  }
}

void add_missing_attrs(const Node& node, Attrs& attrs) {
  add_implied_attrs(node, attrs);
  attrs.insert(node.def->defaults.begin(), node.def->defaults.end());
}

std::vector<Type> declared_types(const Node& node, const std::vector<ArgDef>& args) {
  std::vector<Type> types;
  types.reserve(args.size());
  for (const ArgDef& arg : args) {
    if (arg.is_list) {
      for (const DType dtype : node.list_attr<DType>(arg.type_attr)) types.push_back({dtype});
      continue;
    }
    const DType dtype = arg.type_attr.empty() ? arg.dtype : node.attr<DType>(arg.type_attr);
    types.insert(types.end(), arg_size(node, arg), {dtype, Shape::unknown(), arg.is_ref});
  }
  return types;
}

}  // namespace

int arg_size(const Node& node, const ArgDef& arg) {
  if (arg.is_list && arg.type_attr.empty()) return static_cast<int>(node.outputs.size());
  if (arg.is_list) return static_cast<int>(node.attr<Attr::List>(arg.type_attr).size());
  if (arg.count_attr.empty()) return 1;
  constexpr std::int64_t kMaxCount = 1 << 20;
  const std::int64_t count = node.attr<std::int64_t>(arg.count_attr);
  // An op that can do without any says so with a default of 0.
  const auto fallback = node.def->defaults.find(arg.count_attr);
  const int least = fallback != node.def->defaults.end() && fallback->second == Attr(0) ? 0 : 1;
  if (count < least || count > kMaxCount) {
    reject("attribute '{}' is {}, but must be from {} to {}", arg.count_attr, count, least,
           kMaxCount);
  }
  return static_cast<int>(count);
}

void check_spelling(const OpRegistry& ops, const std::string& op, const Attrs& attrs) {
  const OpDef& def = ops.find(op);
  if (def.traits & kUnknownOp)
    fail(ErrorCode::kNotFound, "no op is named '{}'{}", op, did_you_mean(op, ops.names()));
  for (const std::string& name : def.function_attrs) {
    if (const auto found = attrs.find(name);
        found == attrs.end() || !names_functions(found->second))
      reject("{} needs a function as its attribute '{}'", op, name);
  }
  if (def.defaults.empty()) return;
  for (const auto& attr : attrs) {
    if (def.defaults.contains(attr.first) || attr.first.starts_with('_')) continue;
    std::vector<std::string> known;
    for (const auto& entry : def.defaults) known.push_back(entry.first);
    const std::string hint = did_you_mean(attr.first, known, attr.first.size() < 6 ? 1 : 2);
    if (!hint.empty()) reject("{} has no attribute '{}'{}", op, attr.first, hint);
  }
}

void check_plain_name(std::string_view name) {
  if (parse_tensor_name(name) != TensorName{name, 0})
    reject("'{}' is no name for a node, which cannot begin with '^' or end in a port", name);
}

void complete_attrs(Node& node) {
  const std::vector<ArgDef>& args = node.def->inputs;
  if (node.has(kUnknownOp)) return;
  if (node.inputs.size() != args.size() && std::ranges::none_of(args, &ArgDef::is_variadic)) {
    reject("takes {} inputs, but has {}", args.size(), node.inputs.size());
  }
  add_missing_attrs(node, node.attrs);
  if (node.op == "Const" && !node.attrs.contains("dtype")) {
    node.attrs.emplace("dtype", node.attr<Tensor>("value").dtype());
  }
  // Only an unknown op feeds this argument, so its dtype is unknown too.
  for (const ArgDef& arg : args) {
    if (!arg.is_variadic() && !arg.type_attr.empty()) {
      node.attrs.try_emplace(arg.type_attr, DType::kUnknown);
    }
  }
}

Attrs explicit_attrs(const Node& node) {
  Attrs restored;
  add_missing_attrs(node, restored);
  if (node.op == "Const" && node.output().constant()) {
    restored.emplace("dtype", node.outputs[0].dtype);
  }
  // What is known of an unknown op's outputs comes from its consumers' attributes.
  const bool after_unknown_op =
      std::ranges::any_of(node.inputs, [](const Value& in) { return in.node->has(kUnknownOp); });
  Attrs attrs = node.attrs;
  std::erase_if(attrs, [&](const auto& attr) {
    const auto found = restored.find(attr.first);
    return !after_unknown_op && found != restored.end() && found->second == attr.second;
  });
  return attrs;
}

std::vector<Type> declared_inputs(const Node& node) {
  return declared_types(node, node.def->inputs);
}

void check_inputs(const Node& node, const std::vector<Type>& declared) {
  if (node.has(kUnknownOp)) return;
  if (declared.size() != node.inputs.size()) {
    reject("takes {} inputs, but has {}", declared.size(), node.inputs.size());
  }
  for (std::size_t i = 0; i < declared.size(); ++i) {
    const Value& input = node.inputs[i];
    const bool both_known =
        input.dtype() != DType::kUnknown && declared[i].dtype != DType::kUnknown;
    if (both_known && input.dtype() != declared[i].dtype) {
      reject("input {} ('{}') is {}, but {} is needed", i, input.name(), to_string(input.dtype()),
             to_string(declared[i].dtype));
    }
    if (declared[i].is_ref && !input.type().is_ref && !input.node->has(kUnknownOp)) {
      reject("input {} ('{}') must be a variable", i, input.name());
    }
  }
}

std::vector<Type> infer_outputs(const Node& node) {
  if (node.has(kUnknownOp)) return node.outputs;
  if (node.def->type_rule) return node.def->type_rule(node);
  std::int64_t count = 0;
  for (const ArgDef& arg : node.def->outputs) count += arg_size(node, arg);
  if (count > kMaxOutputs) {
    fail(ErrorCode::kResourceExhausted, "it has {} outputs, but the limit is {}", count,
         kMaxOutputs);
  }
  std::vector<Type> types = declared_types(node, node.def->outputs);
  if (!node.def->shape_rule) return types;
  std::vector<Shape> shapes;
  try {
    shapes = node.def->shape_rule(node);
  } catch (const Error& error) {
    // As with an op that we lack, only a run that needs the node is to fail.
    if (error.code() == ErrorCode::kUnimplemented) return types;
    throw;
  }
  if (shapes.size() != types.size()) {
    reject("has {} outputs, but {} output shapes", types.size(), shapes.size());
  }
  for (std::size_t i = 0; i < types.size(); ++i) types[i].shape = std::move(shapes[i]);
  return types;
}

}  // namespace headrace
