#include <headrace/stages.h>

#include "core/elements.h"
#include "core/fail.h"
#include "datasets/closure.h"
#include "datasets/dataset.h"
#include "datasets/kernels.h"
#include "ops/shapes/array_shapes.h"

// The kernels that treat their input as a block of elements.
namespace headrace {
namespace {

std::int64_t row_count(const Tensor& block) {
  if (block.rank() == 0 || block.shape()[0] == 0)
    reject("a block needs rows, but has the shape {}", to_string(block.shape()));
  return block.shape()[0];
}

void repeat_rows(KernelContext& context) {
  const Tensor& value = context.input(0);
  const std::int64_t rows = row_count(context.input(1));
  Shape shape = value.shape();
  shape.insert(0, rows);
  Tensor& output = context.allocate_output(0, value.dtype(), shape);
  if (output.size() == 0) return;
  gather_strided(value.dtype(), value.data(), {rows, value.size()}, {0, 1}, 0, output.size(),
                 output.mutable_data());
}

void reshape_rows(KernelContext& context) {
  const Tensor& block = context.input(0);
  const std::int64_t rows = row_count(block);
  Shape shape =
      reshaped_shape(Shape(std::span(block.shape()).subspan(1)), to_dims(context.input(1)));
  shape.insert(0, rows);
  context.set_output(0, block.reshaped(shape));
}

Kernel make_each_row(const KernelSetup& setup) {
  const std::int64_t block_count = setup.node.attr<std::int64_t>("block_count");
  if (block_count < 1 || block_count > std::ssize(setup.node.inputs))
    reject("block_count is {}, but it has {} inputs", block_count, setup.node.inputs.size());
  return [function = setup.functions.prepare(setup.node.attr<FunctionRef>("f")),
          blocks = static_cast<int>(block_count),
          declared = DeclaredElement(setup.node)](KernelContext& context) {
    const std::int64_t rows = row_count(context.input(0));
    BlockCursor cursor;
    for (int i = 0; i < blocks; ++i) {
      if (row_count(context.input(i)) != rows) reject("its blocks differ in length");
      cursor.block().push_back(context.input(i));
    }
    cursor.start(rows);
    const ClosureCall call(
        {function, owned_inputs(context, blocks, context.input_count() - blocks)});
    Components element;
    Components results;
    BlockBuilder builder(results, rows);
    while (cursor.rows_left() > 0) {
      cursor.take_element(element);
      if (!builder.add_results(call(element, context.cancellation())))
        reject("cannot stack {}", builder.mismatch());
    }
    builder.finish();
    declared.check(results);
    for (int i = 0; i < std::ssize(results); ++i) context.set_output(i, std::move(results[i]));
  };
}

}  // namespace

void add_row_kernels(Device& device) {
  device.add(kEachRowOp, make_each_row);
  device.add_simple(kRepeatRowsOp, repeat_rows);
  device.add_simple(kReshapeRowsOp, reshape_rows);
}

}  // namespace headrace
