#include "core/elements.h"
#include "core/fail.h"
#include "ops/control/list_shapes.h"
#include "ops/shapes/schemas.h"

// TensorList, a value; and TensorFlow 1's TensorArray and Stack, which are resources.
namespace headrace {
namespace {

Shape item_shape_input(const Node& node) {
  const Tensor* dims = node.inputs.back().constant();
  return dims ? partial_shape(*dims) : Shape::unknown();
}

Shape list_of(std::int64_t length, Shape item) {
  if (item.has_rank()) item.insert(0, length);
  return item;
}

std::int64_t index_count(const Node& node) {
  return node.inputs[1].shape().rank() == 1 ? node.inputs[1].shape()[0] : kUnknownDim;
}

std::vector<Shape> joined_and_lengths(const Node& /*node*/) {
  return {Shape::unknown(), Shape::of_rank(1)};
}

std::vector<Shape> two_scalars(const Node& /*node*/) { return std::vector<Shape>(2); }

void add_tensor_list_ops(OpRegistry& ops) {
  const auto add_maker = [&](const char* name, const std::string& inputs,
                             const std::string& output = "output_handle") {
    ops.add(OpDef(name, inputs + " -> " + output + ": variant").shape(scalar_shape));
  };
  const std::string shape = "element_shape: shape_type";
  const std::string scattered = "tensor: element_dtype, indices: int32";
  add_maker("EmptyTensorList", shape + ", max_num_elements: int32", "handle");
  add_maker("TensorListReserve", shape + ", num_elements: int32", "handle");
  add_maker("TensorListFromTensor", "tensor: element_dtype, " + shape);
  add_maker("TensorListSplit", "tensor: element_dtype, " + shape + ", lengths: int64");
  add_maker("TensorListScatter", scattered + ", " + shape);
  add_maker("TensorListScatterV2", scattered + ", " + shape + ", num_elements: int32");
  add_maker("TensorListScatterIntoExistingList", "input_handle: variant, " + scattered);
  add_maker("TensorListPushBack", "input_handle: variant, tensor: element_dtype");
  add_maker("TensorListResize", "input_handle: variant, size: int32");
  ops.add(
      OpDef("TensorListSetItem",
            "input_handle: variant, index: int32, item: element_dtype -> output_handle: variant")
          .attr("resize_if_index_out_of_bounds", false)
          .shape(scalar_shape));

  ops.add(OpDef("TensorListLength", "input_handle: variant -> length: int32").shape(scalar_shape));
  ops.add(OpDef("TensorListElementShape", "input_handle: variant -> " + shape));
  ops.add(OpDef("TensorListGetItem",
                "input_handle: variant, index: int32, element_shape: Tshape -> item: element_dtype")
              .shape(item_shape_input));
  ops.add(
      OpDef("TensorListPopBack",
            "input_handle: variant, element_shape: int32 -> "
            "output_handle: variant, tensor: element_dtype")
          .shapes([](const Node& node) { return std::vector{Shape(), item_shape_input(node)}; }));
  ops.add(OpDef("TensorListStack",
                "input_handle: variant, element_shape: int32 -> tensor: element_dtype")
              .attr("num_elements", -1)
              .shape([](const Node& node) {
                return list_of(std::max(node.attr<std::int64_t>("num_elements"), kUnknownDim),
                               item_shape_input(node));
              }));
  ops.add(
      OpDef("TensorListGather",
            "input_handle: variant, indices: int32, element_shape: int32 -> values: element_dtype")
          .shape(
              [](const Node& node) { return list_of(index_count(node), item_shape_input(node)); }));
  const std::string joined = " -> tensor: element_dtype, lengths: int64";
  ops.add(OpDef("TensorListConcat", "input_handle: variant" + joined)
              .attr("element_shape", Shape::unknown())
              .shapes(joined_and_lengths));
  ops.add(OpDef("TensorListConcatV2",
                "input_handle: variant, " + shape + ", leading_dims: int64" + joined)
              .shapes(joined_and_lengths));
}

void add_tensor_array_ops(OpRegistry& ops) {
  ops.add(OpDef("TensorArrayV3", "size: int32 -> handle: resource, flow: float32", kStateful)
              .attr("element_shape", Shape::unknown())
              .attr("dynamic_size", false)
              .attr("clear_after_read", true)
              .attr("identical_element_shapes", false)
              .attr("tensor_array_name", "")
              .shapes(two_scalars));
  const auto access = [](const std::string& name, const std::string& inputs,
                         const std::string& outputs) {
    return OpDef("TensorArray" + name + "V3",
                 "handle: resource, " + inputs + " flow_in: float32 -> " + outputs, kStateful);
  };
  const std::string flow = "flow_out: float32";
  ops.add(access("Write", "index: int32, value: T,", flow).shape(scalar_shape));
  ops.add(access("Scatter", "indices: int32, value: T,", flow).shape(scalar_shape));
  ops.add(access("Split", "value: T, lengths: int64,", flow).shape(scalar_shape));
  ops.add(access("Read", "index: int32,", "value: dtype"));
  ops.add(access("Size", "", "size: int32").shape(scalar_shape));
  ops.add(access("Gather", "indices: int32,", "value: dtype")
              .attr("element_shape", Shape::unknown())
              .shape([](const Node& node) {
                return list_of(index_count(node), shape_attr(node, "element_shape"));
              }));
  ops.add(access("Concat", "", "value: dtype, lengths: int64")
              .attr("element_shape_except0", Shape::unknown())
              .shapes(joined_and_lengths));
  ops.add(access("Grad", "", "grad_handle: resource, " + flow).shapes(two_scalars));
  ops.add(OpDef("TensorArrayCloseV3", "handle: resource ->", kStateful));
}

}  // namespace

Shape partial_shape(const Tensor& dims) {
  const Dims values = to_dims(dims);
  if (dims.rank() == 0 && values[0] == kUnknownDim) return Shape::unknown();
  if (dims.rank() != 1 || std::ranges::any_of(values, [](auto dim) { return dim < kUnknownDim; }))
    reject("{} is no element shape", to_string(dims));
  return Shape(values);
}

void add_list_ops(OpRegistry& ops) {
  add_tensor_list_ops(ops);
  add_tensor_array_ops(ops);
  ops.add(OpDef("StackV2", "max_size: int32 -> handle: resource", kStateful)
              .attr("stack_name", "")
              .shape(scalar_shape));
  ops.add(OpDef("StackPushV2", "handle: resource, elem: T -> output: T", kStateful)
              .attr("swap_memory", false)
              .shape([](const Node& node) { return node.inputs[1].shape(); }));
  ops.add(OpDef("StackPopV2", "handle: resource -> elem: elem_type", kStateful));
  ops.add(OpDef("StackCloseV2", "handle: resource ->", kStateful));
}

}  // namespace headrace
