#include <fmt/compile.h>
#include <fmt/ranges.h>

#include <headrace/node.h>

#include "core/fail.h"
#include "graph/infer.h"

namespace headrace {

std::string to_string(const Type& type) {
  return (type.is_ref ? "ref " : "") + to_string(type.dtype) + to_string(type.shape);
}

const Tensor* Value::constant() const {
  if (!node->inputs.empty() || node->op != std::string_view("Const")) return nullptr;
  const auto value = node->attrs.find(std::string_view("value"));
  return value == node->attrs.end() ? nullptr : value->second.get_if<Tensor>();
}

std::string Value::name() const {
  return port == 0 ? node->name : fmt::format("{}:{}", node->name, port);
}

Value Node::output(int port) const {
  // An unknown op has as many outputs as are asked of it, within reason.
  const int count = has(kUnknownOp) ? kMaxOutputs : static_cast<int>(outputs.size());
  if (port < 0 || port >= count) {
    fail(ErrorCode::kNotFound, "{} has no output {}; it has {}", describe(), port, outputs.size());
  }
  return {this, port};
}

std::string Node::describe() const {
  constexpr std::size_t kShownOrigins = 4;
  if (origins.empty() || (origins.size() == 1 && origins[0] == name)) {
    return fmt::format(FMT_COMPILE("node '{}' ({})"), name, op);  // each step of a plan has one
  }
  const auto shown = std::span(origins).first(std::min(origins.size(), kShownOrigins));
  return fmt::format("node '{}' ({}, made from '{}'{})", name, op, fmt::join(shown, "', '"),
                     origins.size() > kShownOrigins ? " and more" : "");
}

const Attr& Node::find_attr(std::string_view attr_name) const {
  const auto found = attrs.find(attr_name);
  if (found == attrs.end()) reject("attribute '{}' is missing", attr_name);
  return found->second;
}

void Node::throw_wrong_kind(const Attr& found, const Attr& wanted, std::string_view attr_name) {
  fail(found.get_if<OpaqueAttr>() ? ErrorCode::kUnimplemented : ErrorCode::kInvalidArgument,
       "attribute '{}' holds {} where {} is needed", attr_name, found.kind(), wanted.kind());
}

}  // namespace headrace
