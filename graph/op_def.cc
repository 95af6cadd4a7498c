#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>

#include <headrace/node.h>

#include "core/fail.h"
#include "graph/composite.h"

namespace headrace {
namespace {

ArgDef parse_arg(std::string_view text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos || colon + 1 == text.size()) {
    reject("expected 'name: type' in a signature, got '{}'", text);
  }
  ArgDef arg;
  arg.name = text.substr(0, colon);
  std::string_view type = text.substr(colon + 1);
  arg.is_ref = type.starts_with('&');
  arg.is_list = type.starts_with('*');
  if (arg.is_ref || arg.is_list) type.remove_prefix(1);
  if (const std::size_t star = type.find('*'); star != std::string_view::npos) {
    arg.count_attr = type.substr(0, star);
    type.remove_prefix(star + 1);
  }
  if (const auto dtype = parse_dtype(type)) {
    arg.dtype = *dtype;
  } else {
    arg.type_attr = type;
  }
  return arg;
}

std::vector<ArgDef> parse_args(const std::string& text) {
  if (text.empty()) return {};
  std::vector<std::string> parts;
  boost::split(parts, text, boost::is_any_of(","));
  std::vector<ArgDef> args;
  args.reserve(parts.size());
  for (const std::string& part : parts) args.push_back(parse_arg(part));
  return args;
}

}  // namespace

OpDef::OpDef(std::string name, std::string_view signature, unsigned traits)
    : name(std::move(name)), traits(traits) {
  std::string text(signature);
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  if (arrow == std::string::npos) reject("the signature '{}' has no '->'", signature);
  inputs = parse_args(text.substr(0, arrow));
  outputs = parse_args(text.substr(arrow + 2));
}

OpDef& OpDef::attr(std::string attr_name, Attr default_value) {
  defaults.insert_or_assign(std::move(attr_name), std::move(default_value));
  return *this;
}

OpDef& OpDef::calls(std::string attr_name) {
  function_attrs.push_back(std::move(attr_name));
  return *this;
}

OpDef& OpDef::shape(std::function<Shape(const Node&)> rule) {
  return shapes([rule = std::move(rule)](const Node& node) { return std::vector{rule(node)}; });
}

OpDef& OpDef::shapes(std::function<std::vector<Shape>(const Node&)> rule) {
  shape_rule = std::move(rule);
  return *this;
}

OpDef& OpDef::cost(std::function<double(const Node&)> rule) {
  cost_rule = std::move(rule);
  return *this;
}

OpDef& OpDef::cannot_fail_if(std::function<bool(const Node&)> rule) {
  cannot_fail_rule = std::move(rule);
  return *this;
}

OpDef& OpDef::exported_as(std::function<std::vector<Value>(const Node&, Rewriter&)> rule) {
  export_rule = std::move(rule);
  return *this;
}

OpDef& OpDef::types(std::function<std::vector<Type>(const Node&)> rule) {
  type_rule = std::move(rule);
  return *this;
}

OpDef& OpDef::formula(Formula rule) {
  if (inputs.empty() || (traits & kStateful) != 0)
    reject("op '{}' cannot have a formula, which is for a pure op with inputs", name);
  composite = std::make_shared<detail::Composite>(std::move(rule));
  if (outputs.size() == 1 && outputs[0].is_list && outputs[0].type_attr.empty())
    types(formula_types);
  if (!shape_rule) shapes(formula_shapes);
  if (!cannot_fail_rule) cannot_fail_if(formula_cannot_fail);
  return *this;
}

OpDef& OpDef::fuses_as(FusionRole role) {
  fusion_role = role;
  return *this;
}

OpDef& OpDef::batches(BatchRule rule) {
  batch_rule = std::move(rule);
  return *this;
}

OpDef& OpDef::sensitivity(std::function<Sensitivity(const Node&, int input)> rule) {
  sensitivity_rule = std::move(rule);
  return *this;
}

void OpRegistry::add(OpDef def) { insert(std::move(def), false); }
void OpRegistry::replace(OpDef def) { insert(std::move(def), true); }

void OpRegistry::insert(OpDef def, bool may_replace) {
  const std::lock_guard lock(mutex_);
  const std::string name = def.name;
  if (!may_replace && defs_.contains(name)) reject("op '{}' is already registered", name);
  if (def.composite) def.composite->ops = this;
  defs_[name] = &all_.emplace_back(std::move(def));
}

const OpDef& OpRegistry::find(std::string_view name) const {
  static const OpDef unknown("", "->", kUnknownOp | kStateful);
  const std::lock_guard lock(mutex_);
  const auto found = defs_.find(name);
  return found == defs_.end() ? unknown : *found->second;
}

std::vector<std::string> OpRegistry::names() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> names;
  names.reserve(defs_.size());
  for (const auto& [name, def] : defs_) names.push_back(name);
  return names;
}

}  // namespace headrace
