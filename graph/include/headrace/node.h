#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <headrace/attr.h>
#include <headrace/op_def.h>

namespace headrace {

/// What is known of a value before a run.
struct Type {
  DType dtype = DType::kUnknown;
  Shape shape = Shape::unknown();
  bool is_ref = false;  // a `VariableV2` of this dtype, which is a resource at run time

  static Type of(const Tensor& tensor) { return {tensor.dtype(), tensor.shape()}; }
  bool admits(const Tensor& tensor) const {
    return tensor.dtype() == dtype && (!shape.has_rank() || shape == tensor.shape() ||
                                       shape.is_compatible_with(tensor.shape()));
  }
  bool operator==(const Type& other) const = default;
};

/// "float32[2,?]".
std::string to_string(const Type& type);

/// One output of a node.
struct Value {
  const Node* node = nullptr;
  int port = 0;

  const Type& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  /// The tensor, if the producer is a Const.
  const Tensor* constant() const;
  /// "node" for port 0, otherwise "node:port".
  std::string name() const;

  bool operator==(const Value& other) const = default;
};

/// A node keeps its address for the life of its Graph, which is the only one to change it.
struct Node {
  int id = 0;  // below `Graph::id_limit()`, for tables indexed by node
  std::string name;
  std::string op;
  const OpDef* def = nullptr;
  std::vector<Value> inputs;
  std::vector<Type> outputs;
  Attrs attrs;  // defaults and inferred attributes included
  std::string device;
  /// The nodes of the source graph that a pass made this one from; empty for a source node.
  std::vector<std::string> origins;
  bool is_erased = false;

  /// Throws if there is no such output.
  Value output(int port = 0) const;

  bool has(Trait trait) const { return (def->traits & trait) != 0; }
  /// False only if no inputs of the inferred types can make the node raise an error.
  bool may_fail() const { return !def->cannot_fail_rule || !def->cannot_fail_rule(*this); }

  /// Throws if the attribute is missing or of another kind.
  template <class T>
  const T& attr(std::string_view attr_name) const {
    return as<T>(find_attr(attr_name), attr_name);
  }

  template <class T>
  std::vector<T> list_attr(std::string_view attr_name) const {
    std::vector<T> values;
    for (const Attr& item : attr<Attr::List>(attr_name)) values.push_back(as<T>(item, attr_name));
    return values;
  }

  /// "node 'sum' (AddV2)", with its origins, for messages.
  std::string describe() const;

 private:
  template <class T>
  static const T& as(const Attr& attr, std::string_view attr_name) {
    if (const T* value = attr.get_if<T>()) return *value;
    throw_wrong_kind(attr, Attr(T()), attr_name);
  }
  const Attr& find_attr(std::string_view attr_name) const;
  [[noreturn]] static void throw_wrong_kind(const Attr& found, const Attr& wanted,
                                            std::string_view attr_name);
};

inline const Type& Value::type() const { return node->outputs[port]; }

}  // namespace headrace
