#include <map>

#include "ops/cpu/base/kernels.h"
#include "ops/cpu/control/list_items.h"
#include "ops/runtime/resources.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/schemas.h"

// TensorFlow 1's containers for loops. Each run makes its own, which go with their last handle.
namespace headrace::cpu {
namespace {

class TensorArray final : public Container {
 public:
  static constexpr std::string_view kKind = "a tensor array";

  struct Rules {
    DType dtype;
    Shape item_shape;
    bool grows;
    bool clears_after_read;
    bool has_one_shape;
    bool adds_writes = false;
  };

  TensorArray(Rules rules, std::size_t size) : rules_(std::move(rules)), places_(size) {}
  ~TensorArray() override {
    for (Place& place : places_) let_go_of(place.item);
    for (auto& entry : gradients_) let_go_of(entry.second);
  }

  void list_handles(std::vector<Tensor>& handles) const override {
    const std::lock_guard lock(mutex);
    if (!is_handle(rules_.dtype)) return;
    for (const Place& place : places_) {
      if (place.item.has_value()) handles.push_back(place.item);
    }
    for (const auto& entry : gradients_) handles.push_back(entry.second);
  }

  mutable std::mutex mutex;  // guards the rest

  std::size_t size() const { return places_.size(); }
  const Shape& item_shape() const { return rules_.item_shape; }
  void narrow(const Shape& shape) { rules_.item_shape = rules_.item_shape.merged_with(shape); }
  void check_dtype(DType dtype) const { check_item_dtype(rules_.dtype, dtype); }

  void write(const KernelContext& context, std::int64_t index, Tensor item) {
    check_dtype(item.dtype());
    if (rules_.grows && index >= std::ssize(places_)) places_.resize(checked_length(index + 1));
    Place& place = places_[checked_position(index, size())];
    Shape merged = rules_.item_shape.merged_with(item.shape());
    if (rules_.has_one_shape) rules_.item_shape = std::move(merged);
    if (place.was_read) reject("item {} cannot be written after it has been read", index);
    if (place.item.has_value() && !rules_.adds_writes) reject("item {} is written twice", index);
    place.shape = item.shape();
    place.item = place.item.has_value() ? sum_of_items(context, place.item, item) : std::move(item);
  }

  Tensor read(std::int64_t index) {
    Place& place = places_[checked_position(index, size())];
    if (place.was_read && rules_.clears_after_read)
      reject("item {} is read twice, which needs clear_after_read to be false", index);
    if (!place.item.has_value())
      place.item = zeros_.of(rules_.dtype, rules_.item_shape.merged_with(place.shape));
    place.was_read = true;
    return rules_.clears_after_read ? std::exchange(place.item, {}) : place.item;
  }

  /// The same array for each call with one `source`.
  Tensor gradient(const std::string& source) {
    Tensor& known = gradients_[source];
    if (known.has_value()) return known;
    rules_.grows = false;
    auto made = std::make_shared<TensorArray>(
        Rules{rules_.dtype, rules_.item_shape, false, true, false, true}, size());
    for (std::size_t i = 0; i < size(); ++i) made->places_[i].shape = places_[i].shape;
    known = Tensor::holding(DType::kResource, std::move(made));
    return known;
  }

 private:
  struct Place {
    Tensor item;
    Shape shape = Shape::unknown();  // which outlasts the item, for its gradient
    bool was_read = false;
  };

  Rules rules_;
  PooledVector<Place> places_;
  ZeroItems zeros_;
  std::map<std::string, Tensor> gradients_;
};

struct TensorStack final : Container {
  static constexpr std::string_view kKind = "a stack";
  explicit TensorStack(std::int64_t most) : most(most) {}
  ~TensorStack() override { std::ranges::for_each(items, let_go_of); }

  void list_handles(std::vector<Tensor>& handles) const override {
    const std::lock_guard lock(mutex);
    append_handles(items, handles);
  }

  const std::int64_t most;  // or negative
  mutable std::mutex mutex;
  ListItems items;
};

/// A kernel that calls `access(context, resource)` with the resource of input 0 locked.
template <class Resource, class Access>
Kernel holding_lock(Access access) {
  return [access = std::move(access)](KernelContext& context) {
    auto& resource = resource_of<Resource>(context.input(0));
    resource.check_may_hold_inputs(context);
    const auto lock = lock_resource(resource.mutex);
    access(context, resource);
  };
}

void output_flow(KernelContext& context, int port = 0) {
  context.set_output(port, Tensor::scalar(0.0F));
}

Kernel make_tensor_array(const KernelSetup& setup) {
  const Node& node = setup.node;
  const TensorArray::Rules rules{
      node.attr<DType>("dtype"), shape_attr(node, "element_shape"), node.attr<bool>("dynamic_size"),
      node.attr<bool>("clear_after_read"), node.attr<bool>("identical_element_shapes")};
  return [rules](KernelContext& context) {
    const std::size_t size = checked_length(context.input(0).item<std::int32_t>());
    context.set_output(
        0, Tensor::holding(DType::kResource, std::make_shared<TensorArray>(rules, size)));
    output_flow(context, 1);
  };
}

void write_to_array(KernelContext& context, TensorArray& array) {
  array.write(context, context.input(1).item<std::int32_t>(), context.input(2).owned());
  output_flow(context);
}

void scatter_to_array(KernelContext& context, TensorArray& array) {
  const auto indices = context.input(1).values<std::int32_t>();
  ListItems rows = unstacked_items(context.input(2));
  if (rows.size() != indices.size())
    reject("there are {} indices for {} rows", indices.size(), rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i)
    array.write(context, indices[i], std::move(rows[i]));
  output_flow(context);
}

void split_to_array(KernelContext& context, TensorArray& array) {
  ListItems parts = split_items(context.input(1), context.input(2));
  for (std::int64_t i = 0; i < std::ssize(parts); ++i) array.write(context, i, std::move(parts[i]));
  if (parts.size() != array.size())
    reject("there are {} lengths for {} items", parts.size(), array.size());
  output_flow(context);
}

Kernel make_array_read(const KernelSetup& setup) {
  return holding_lock<TensorArray>(
      [dtype = setup.node.outputs[0].dtype](KernelContext& context, TensorArray& array) {
        array.check_dtype(dtype);
        context.set_output(0, array.read(context.input(1).item<std::int32_t>()));
      });
}

Kernel make_array_gather(const KernelSetup& setup) {
  return holding_lock<TensorArray>(
      [dtype = setup.node.outputs[0].dtype, shape = shape_attr(setup.node, "element_shape")](
          KernelContext& context, TensorArray& array) {
        require_rank(context.input(1).shape(), 1, "the indices");
        array.check_dtype(dtype);
        array.narrow(shape);
        ListItems items;
        items.reserve(context.input(1).size());
        for (const std::int32_t index : context.input(1).values<std::int32_t>())
          items.push_back(array.read(index));
        context.set_output(0, stacked_items(items, dtype, array.item_shape()));
      });
}

Kernel make_array_concat(const KernelSetup& setup) {
  return holding_lock<TensorArray>([dtype = setup.node.outputs[0].dtype,
                                    shape = shape_attr(setup.node, "element_shape_except0")](
                                       KernelContext& context, TensorArray& array) {
    array.check_dtype(dtype);
    ListItems items(array.size());
    for (std::int64_t i = 0; i < std::ssize(items); ++i) items[i] = array.read(i);
    output_joined_items(context, items, dtype, shape);
  });
}

Kernel make_array_gradient(const KernelSetup& setup) {
  return holding_lock<TensorArray>([source = setup.node.attr<std::string>("source")](
                                       KernelContext& context, TensorArray& array) {
    context.set_output(0, array.gradient(source));
    output_flow(context, 1);
  });
}

void push_on_stack(KernelContext& context, TensorStack& stack) {
  if (std::ssize(stack.items) == stack.most) reject("the stack is full, with {} items", stack.most);
  context.set_output(0, stack.items.emplace_back(context.input(1).owned()));
}

Kernel make_stack_pop(const KernelSetup& setup) {
  return holding_lock<TensorStack>(
      [dtype = setup.node.outputs[0].dtype](KernelContext& context, TensorStack& stack) {
        if (stack.items.empty()) reject("the stack is empty");
        check_item_dtype(stack.items.back().dtype(), dtype);
        context.set_output(0, std::move(stack.items.back()));
        stack.items.pop_back();
      });
}

}  // namespace

void add_tensor_array_kernels(Device& device) {
  device.add("TensorArrayV3", make_tensor_array);
  device.add_simple("TensorArrayWriteV3", holding_lock<TensorArray>(write_to_array));
  device.add_simple("TensorArrayScatterV3", holding_lock<TensorArray>(scatter_to_array));
  device.add_simple("TensorArraySplitV3", holding_lock<TensorArray>(split_to_array));
  device.add("TensorArrayReadV3", make_array_read);
  device.add("TensorArrayGatherV3", make_array_gather);
  device.add("TensorArrayConcatV3", make_array_concat);
  device.add("TensorArrayGradV3", make_array_gradient);
  device.add_simple("TensorArraySizeV3",
                    holding_lock<TensorArray>([](KernelContext& context, TensorArray& array) {
                      context.set_output(0,
                                         Tensor::scalar(static_cast<std::int32_t>(array.size())));
                    }));
  device.add_simple("StackV2", [](KernelContext& context) {
    const auto stack = std::make_shared<TensorStack>(context.input(0).item<std::int32_t>());
    context.set_output(0, Tensor::holding(DType::kResource, stack));
  });
  device.add_simple("StackPushV2", holding_lock<TensorStack>(push_on_stack));
  device.add("StackPopV2", make_stack_pop);
  for (const char* op : {"TensorArrayCloseV3", "StackCloseV2"})
    device.add_simple(op, [](KernelContext& /*context*/) {});
}

}  // namespace headrace::cpu
