#include "core/fail.h"
#include "ops/control/list_shapes.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/control/tensor_list.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/schemas.h"

namespace headrace::cpu {
namespace {

/// A kernel's context, with the dtype that its node states for items.
struct ListCall {
  std::int32_t number(int input) const { return context.input(input).item<std::int32_t>(); }
  Shape shape(int input) const { return partial_shape(context.input(input)); }
  const TensorList& list() const {
    const TensorList& given = TensorList::of(context.input(0));
    check_item_dtype(given.dtype(), dtype);
    return given;
  }
  /// With all that the last input, an `element_shape`, adds.
  Shape item_shape() const {
    return list().item_shape().merged_with(shape(context.input_count() - 1));
  }
  Tensor item(std::size_t index) const {
    Tensor found = list().at(index);
    const Shape wanted = item_shape();
    if (!found.has_value()) {
      return ZeroItems().of(
          dtype, wanted.is_fully_known() ? wanted : common_item_shape(list().items(), wanted));
    }
    return found.reshaped(wanted.merged_with(found.shape()));
  }
  void output(TensorList made) const { context.set_output(0, std::move(made).as_tensor()); }

  KernelContext& context;
  DType dtype;
};

using ListKernel = std::function<void(const ListCall&)>;

Kernel on_list(const KernelSetup& setup, ListKernel kernel) {
  return [kernel = std::move(kernel), dtype = setup.node.attr<DType>("element_dtype")](
             KernelContext& context) { kernel({context, dtype}); };
}

ListItems scattered(ListItems items, const Tensor& tensor, const Tensor& indices) {
  require_rank(indices.shape(), 1, "the indices");
  ListItems rows = unstacked_items(tensor);
  if (std::ssize(rows) != indices.size())
    reject("there are {} indices for {} rows", indices.size(), rows.size());
  for (std::size_t i = 0; const std::int64_t index : indices.values<std::int32_t>()) {
    if (index >= std::ssize(items)) items.resize(checked_length(index + 1));
    items[checked_position(index, items.size())] = std::move(rows[i++]);
  }
  return items;
}

void scatter_to_list(const ListCall& call) {
  const std::int32_t length = call.context.input_count() > 3 ? call.number(3) : -1;
  ListItems items = scattered(ListItems(length == -1 ? 0 : checked_length(length)),
                              call.context.input(0), call.context.input(1));
  if (length >= 0 && std::ssize(items) > length) reject("an index is not below {}", length);
  call.output({call.dtype, call.shape(2), std::move(items)});
}

void gather_from_list(const ListCall& call) {
  ListItems items;
  items.reserve(call.context.input(1).size());
  for (const std::int32_t index : call.context.input(1).values<std::int32_t>())
    items.push_back(call.list().at(checked_position(index, call.list().size())));
  call.context.set_output(0, stacked_items(items, call.dtype, call.item_shape()));
}

void pop_from_list(const ListCall& call) {
  TensorList rest = call.list().without_last();
  call.context.set_output(1, call.item(rest.size()));
  call.output(std::move(rest));
}

/// An item that was never set has as many rows as its shape, or else `leading`, says.
void concat_list(const ListCall& call, Shape shape, std::span<const std::int64_t> leading) {
  const auto rest_of = [](Shape whole) {
    if (whole.is_scalar()) reject("scalars cannot be concatenated");
    if (whole.has_rank()) whole.erase(0);
    return whole;
  };
  const Shape& held = call.list().item_shape();
  Shape row_shape = rest_of(held).merged_with(rest_of(shape));
  ListItems items = call.list().items();
  for (const Tensor& item : items) {
    if (item.has_value()) row_shape = row_shape.merged_with(rest_of(item.shape()));
  }
  ZeroItems zeros;
  const std::int64_t usual = held.has_rank() ? held[0] : kUnknownDim;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (items[i].has_value()) continue;
    shape = row_shape;
    if (shape.has_rank()) shape.insert(0, usual < 0 && i < leading.size() ? leading[i] : usual);
    items[i] = zeros.of(call.dtype, shape);
  }
  output_joined_items(call.context, items, call.dtype, row_shape);
}

Kernel make_list_concat(const KernelSetup& setup) {
  return on_list(setup, [shape = shape_attr(setup.node, "element_shape")](const ListCall& call) {
    concat_list(call, shape, {});
  });
}

Kernel make_list_set_item(const KernelSetup& setup) {
  return on_list(setup, [grows = setup.node.attr<bool>("resize_if_index_out_of_bounds")](
                            const ListCall& call) {
    const TensorList& list = call.list();
    const std::int32_t index = call.number(1);
    call.output(list.with_item(grows && index >= 0 ? index : checked_position(index, list.size()),
                               call.context.input(2)));
  });
}

Kernel make_list_stack(const KernelSetup& setup) {
  return on_list(setup,
                 [length = setup.node.attr<std::int64_t>("num_elements"),
                  may_be_empty = setup.node.attrs.contains(kMayBeEmptyAttr)](const ListCall& call) {
                   const ListItems items = call.list().items();
                   if (length >= 0 && length != std::ssize(items))
                     reject("the list has {} items, not {}", items.size(), length);
                   Shape shape = call.item_shape();
                   if (items.empty() && may_be_empty) {
                     shape = Shape(Dims(shape));
                     std::ranges::replace(shape, kUnknownDim, 0);
                   }
                   call.context.set_output(0, stacked_items(items, call.dtype, shape));
                 });
}

Kernel make_list_item_shape(const KernelSetup& setup) {
  return [dtype = setup.node.outputs[0].dtype](KernelContext& context) {
    const Shape& shape = TensorList::of(context.input(0)).item_shape();
    const Tensor dims = shape.has_rank() ? Tensor::of<std::int64_t>({shape.begin(), shape.end()})
                                         : Tensor::scalar(kUnknownDim);
    context.set_output(0, cast(dims, dtype));
  };
}

void resize_list(KernelContext& context) {
  const TensorList& list = TensorList::of(context.input(0));
  ListItems items = list.items();
  items.resize(checked_length(context.input(1).item<std::int32_t>()));
  context.set_output(0, list.with_items(std::move(items)).as_tensor());
}

}  // namespace

void add_tensor_list_kernels(Device& device) {
  const auto add = [&](const char* op, const ListKernel& kernel) {
    device.add(op, [kernel](const KernelSetup& setup) { return on_list(setup, kernel); });
  };
  add("EmptyTensorList",
      [](const ListCall& call) { call.output({call.dtype, call.shape(0), {}, call.number(1)}); });
  add("TensorListReserve", [](const ListCall& call) {
    call.output({call.dtype, call.shape(0), ListItems(checked_length(call.number(1)))});
  });
  add("TensorListFromTensor", [](const ListCall& call) {
    const Tensor& tensor = call.context.input(0);
    ListItems rows = unstacked_items(tensor);
    const Shape row_shape(std::span(tensor.shape()).subspan(1));
    if (!row_shape.is_compatible_with(call.shape(1)))
      reject("rows of {} do not fit {}", to_string(row_shape), to_string(call.shape(1)));
    call.output({call.dtype, call.shape(1), std::move(rows)});
  });
  add("TensorListSplit", [](const ListCall& call) {
    call.output(
        {call.dtype, call.shape(1), split_items(call.context.input(0), call.context.input(2))});
  });
  add("TensorListScatter", scatter_to_list);
  add("TensorListScatterV2", scatter_to_list);
  add("TensorListScatterIntoExistingList", [](const ListCall& call) {
    call.output(call.list().with_items(
        scattered(call.list().items(), call.context.input(1), call.context.input(2))));
  });
  add("TensorListPushBack", [](const ListCall& call) {
    call.output(call.list().with_item(call.list().size(), call.context.input(1)));
  });
  add("TensorListPopBack", pop_from_list);
  add("TensorListGetItem", [](const ListCall& call) {
    call.context.set_output(0, call.item(checked_position(call.number(1), call.list().size())));
  });
  add("TensorListGather", gather_from_list);
  add("TensorListConcatV2", [](const ListCall& call) {
    concat_list(call, call.shape(1), call.context.input(2).values<std::int64_t>());
  });
  device.add("TensorListConcat", make_list_concat);
  device.add("TensorListSetItem", make_list_set_item);
  device.add("TensorListStack", make_list_stack);
  device.add("TensorListElementShape", make_list_item_shape);
  device.add_simple("TensorListResize", resize_list);
  device.add_simple("TensorListLength", [](KernelContext& context) {
    context.set_output(
        0, Tensor::scalar(static_cast<std::int32_t>(TensorList::of(context.input(0)).size())));
  });
}

}  // namespace headrace::cpu
