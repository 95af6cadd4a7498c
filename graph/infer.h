#pragma once

#include <vector>

#include <headrace/node.h>

namespace headrace {

/// The most outputs of one node.
inline constexpr int kMaxOutputs = 1 << 16;

/// For nodes that are made in code: throws if the op is unknown, or an attribute is a slip of the
/// pen away from one that it has. Files are more lenient, since they may be newer than we are.
void check_spelling(const OpRegistry& ops, const std::string& op, const Attrs& attrs);

/// Throws for a name that would read as a port or a control input. Only ONNX's values have those.
void check_plain_name(std::string_view name);

/// Fills in the attributes that have defaults or that the inputs imply.
void complete_attrs(Node& node);

/// The dtype, and whether it is a ref, that the schema asks of each input. Empty for an unknown op.
std::vector<Type> declared_inputs(const Node& node);

/// Throws unless the inputs are as many and of the dtypes that `declared` says.
void check_inputs(const Node& node, const std::vector<Type>& declared);

/// The types of the outputs. Throws if the inputs' shapes cannot be valid.
std::vector<Type> infer_outputs(const Node& node);

/// How many tensors `arg` stands for on this node.
int arg_size(const Node& node, const ArgDef& arg);

/// The attributes that `complete_attrs` would not restore.
Attrs explicit_attrs(const Node& node);

}  // namespace headrace
