#pragma once

#include <functional>
#include <optional>

#include <headrace/shape_rules.h>

#include "core/dispatch.h"
#include "formats/onnx/export/frame.h"
#include "formats/onnx/permutations.h"

namespace headrace::onnx::exporting {

using Integers = std::vector<std::int64_t>;

[[noreturn]] inline void unspellable(std::string_view what) {
  fail(ErrorCode::kUnimplemented, "ONNX has no spelling for {}", what);
}

/// One of our nodes, as a spelling writes it. A node that nothing comes to use is erased later, so
/// a spelling may reach past its inputs and write their work again as part of its own.
class Target {
 public:
  Target(Frame& frame, const Node& node) : node(node), frame(frame) {}

  /// The producer of an input.
  Target before(int input) const { return {frame, *node.inputs.at(input).node}; }

  DType dtype(int input = 0) const { return node.inputs.at(input).dtype(); }
  const Shape& shape(int input = 0) const { return node.inputs.at(input).shape(); }
  /// Throws if it is unknown.
  int rank(int input = 0) const;
  const Wire& wire(int input) const { return frame.wire(node.inputs.at(input)); }
  /// Of the inputs from `first` on.
  Wires wires(int first = 0) const;
  const Dims& layout(int input = 0) const { return wire(input).layout; }

  Name plain(const Wire& wire) const;
  /// The input as it is.
  Name operator[](int input) const { return plain(wire(input)); }
  Names inputs() const;
  /// The tensor that gives the input when it is transposed by `layout`. An input of a lower rank
  /// gets leading axes first, as in broadcasting.
  Name in_layout(int input, const Dims& layout) const;
  /// A layout in which the first `count` inputs can be had at little cost, or none.
  Dims shared_layout(int count) const;
  /// The input as int64, which ONNX takes for sizes and axes.
  Name as_int64(int input) const;
  /// The same as a vector.
  Name as_vector(int input) const;
  std::optional<Integers> known(int input) const;
  /// Throws unless it is a constant.
  Integers fixed(int input) const;
  std::optional<double> number(int input) const;

  Name add(const std::string& op, const Names& inputs, const Attrs& attrs = {}) const;
  Names add_with_outputs(int count, const std::string& op, const Names& inputs,
                         const Attrs& attrs = {}) const;
  Name constant(const Tensor& tensor) const;
  Name integers(const Integers& numbers) const { return constant(Tensor::of(numbers)); }
  Name scalar(DType dtype, double number) const {
    return constant(cast(Tensor::scalar(number), dtype));
  }
  Name cast_to(const Name& x, DType from, DType to) const {
    return from == to ? x : add("Cast", {x}, {{"to", to}});
  }
  /// Those of the node's attributes that have the same name and meaning in ONNX.
  Attrs attrs_named(std::initializer_list<const char*> names) const;

  std::int64_t opset() const;
  void need_opset(std::int64_t opset) const;
  /// For an op that we could do without: whether the model came in this opset, which it then keeps.
  bool may_use_opset(std::int64_t opset) const;

  const Node& node;
  Frame& frame;
};

/// Adds ONNX nodes for one of ours, and says where its outputs are.
using Spelling = std::function<Wires(const Target&)>;

/// Where axis `axis` of our value is in a tensor of this layout.
inline std::int64_t axis_in(const Dims& layout, std::int64_t axis) {
  return layout.empty() ? axis : layout[normalize_axis(axis, layout.size())];
}

/// The layout that is left when these axes of our value are taken away.
Dims layout_without(const Dims& layout, const Integers& axes);

}  // namespace headrace::onnx::exporting
