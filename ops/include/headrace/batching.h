#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include <headrace/graph.h>

// Batch rules, by which `vectorize` runs an op on a block of a dataset's elements at once. The
// first axis of a block counts its elements. A rule's nodes must give each element the bits that
// the op gives it, and must fail if the op would fail for any of them.
namespace headrace {

/// What a value of an element's function has become in the function for blocks.
struct BatchedValue {
  Value value;
  bool is_block = false;  // otherwise it is the same for all elements, and has no extra axis
};
using BatchedValues = std::vector<BatchedValue>;

BatchedValues as_blocks(const Node& node);

/// A function for blocks, while it is being written.
struct BlockWriter {
  /// The value with one row for each element.
  Value block_of(const BatchedValue& batched) const;

  std::function<const Node&(NodeSpec)> add;
  Value any_block = {};
};

/// A node with at least one block among its inputs. A rule changes `operands` and `attrs`, and
/// returns `done()`. If it throws an Error, the node runs once for each element instead.
class BatchedNode {
 public:
  BatchedNode(const BlockWriter& writer, const Node& node, std::span<const BatchedValue> inputs);

  /// Throws unless the condition holds.
  static void require(bool condition);
  void require_only_block(int input) const;

  int count() const { return static_cast<int>(inputs_.size()); }
  bool is_block(int input) const { return inputs_[input].is_block; }
  /// These four describe the node as it is for one element. They throw where that is not known.
  const Shape& shape(int input) const { return node.inputs[input].shape(); }
  int rank(int input) const;
  Dims dims(int input) const;
  std::int64_t number(const char* attr) const { return node.attr<std::int64_t>(attr); }

  /// Repeats each of the first `end` operands for all elements, unless it is a block already.
  void make_blocks(int end);
  /// Broadcasting lines up the last axes, so this gives a block of lower rank axes of length 1.
  void align_ranks();
  /// Has a constant input count the axes of a tensor of this rank from after the block's own.
  void shift_axes(int input, int rank);
  /// Puts `first` in front of a constant list, and adds `shift` to the rest.
  void prepend(int input, std::int64_t first, std::int64_t shift = 0);

  Value add(const char* op, std::vector<Value> inputs, Attrs more = {}) const;
  Value constant(const Tensor& value) const;
  /// Integers of the dtype that this input has.
  Value constant_like(int input, const Dims& values, const Shape& shape) const;

  /// Adds the node, or another op in its place, with `operands` and `attrs` as they are now.
  BatchedValues done(const char* op = nullptr) const;

  const Node& node;
  std::vector<Value> operands;
  Attrs attrs;

 private:
  const BlockWriter& writer_;
  std::span<const BatchedValue> inputs_;
};

/// For an op that broadcasts its inputs. One with the trait kElementwise needs no rule.
BatchedValues batch_elementwise(BatchedNode& batch);
/// For an op that treats each item of its first input alone, whatever the shape.
BatchedValues batch_each_item(BatchedNode& batch);
/// For an op that treats each row along the last axis of its first input alone.
BatchedValues batch_last_axis(BatchedNode& batch);
/// For an op whose inputs have one shape, and whose results go by position.
BatchedValues batch_all_inputs(BatchedNode& batch);
/// For an op whose second input lists the axes of the first that it works along.
BatchedValues batch_along_axes(BatchedNode& batch);

}  // namespace headrace
