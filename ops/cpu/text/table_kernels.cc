#include <bit>

#include <headrace/dtype_sets.h>

#include "graph/initial_values.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/text/lookup_table.h"
#include "ops/runtime/resources.h"
#include "ops/shapes/schemas.h"
#include "ops/text/tables.h"

namespace headrace::cpu {
namespace {

/// These only tune TensorFlow's table, but it refuses bad ones.
void check_dense_table_sizes(const Node& node) {
  const auto buckets = node.attr<std::int64_t>("initial_num_buckets");
  if (buckets < 4 || !std::has_single_bit(static_cast<std::uint64_t>(buckets)))
    reject("initial_num_buckets is {}, but must be a power of 2 from 4 on", buckets);
  if (const auto load = node.attr<float>("max_load_factor"); load <= 0 || !(load < 1))
    reject("max_load_factor is {}, but must be between 0 and 1", load);
}

LookupTable::Spec table_spec(const Node& node) {
  using enum LookupTable::Kind;
  const LookupTable::Kind kind =
      is_immutable_table(node) ? kImmutable : (node.inputs.empty() ? kMutable : kDense);
  const bool has_shape = node.def->defaults.contains("value_shape");
  LookupTable::Spec spec{kind, node.attr<DType>("key_dtype"), node.attr<DType>("value_dtype"),
                         has_shape ? shape_attr(node, "value_shape") : Shape()};
  if (!contains(TypeList<std::int32_t, std::int64_t, std::string>(), spec.key_dtype))
    reject("keys must be int32, int64 or strings, not {}", to_string(spec.key_dtype));
  if (!contains(kElementTypes, spec.value_dtype)) fail_unsupported(spec.value_dtype);
  if (!spec.value_shape.is_fully_known() || spec.value_shape.rank() > 1)
    reject("a value must be a scalar or a vector, not {}", to_string(spec.value_shape));
  if (kind == kDense) check_dense_table_sizes(node);
  return spec;
}

void reserve_input_keys(const Tensor& handle, const KernelContext& context) {
  if (context.input_count() == 0) return;
  std::vector<Tensor> keys = {context.input(0)};
  if (context.input_count() > 1) keys.push_back(context.input(1));
  resource_of<LookupTable>(handle).reserve_keys(keys);
}

Kernel make_named_table(const KernelSetup& setup) {
  if (setup.node.attrs.contains(kLostValueAttr)) {
    fail(ErrorCode::kFailedPrecondition, "the table has no contents: {}",
         setup.node.attr<std::string>(kLostValueAttr));
  }
  const LookupTable::Spec spec = table_spec(setup.node);
  const Tensor handle = setup.resources.handle_for<LookupTable>(setup.node, spec);
  if (const auto& table = resource_of<LookupTable>(handle); table.spec != spec)
    reject("the shared table '{}' is of another kind, or has other dtypes or shapes", table.name);
  return [handle](KernelContext& context) {
    reserve_input_keys(handle, context);
    context.lend_output(0, handle);
  };
}

/// Each execution makes a new table, which goes with its last handle.
Kernel make_anonymous_table(const KernelSetup& setup) {
  return [name = setup.node.name, spec = table_spec(setup.node)](KernelContext& context) {
    Tensor handle = Tensor::holding(DType::kResource, std::make_shared<LookupTable>(name, spec));
    reserve_input_keys(handle, context);
    context.set_output(0, std::move(handle));
  };
}

LookupTable& input_table(const KernelContext& context, bool must_be_immutable = false) {
  auto& table = resource_of<LookupTable>(context.input(0));
  if (must_be_immutable && table.is_mutable())
    reject("it has the attribute {}, but table '{}' is mutable", kFixedTableAttr, table.name);
  return table;
}

Kernel make_table_find(const KernelSetup& setup) {
  return [is_fixed = reads_fixed_table(setup.node)](KernelContext& context) {
    const LookupTable& table = input_table(context, is_fixed);
    context.set_output(0, table.find(context.input(1), context.input(2), context));
  };
}

Kernel make_table_size(const KernelSetup& setup) {
  return [is_fixed = reads_fixed_table(setup.node)](KernelContext& context) {
    context.allocate_output(0, DType::kInt64, {}).mutable_values<std::int64_t>()[0] =
        input_table(context, is_fixed).size();
  };
}

Kernel make_table_export(const KernelSetup& setup) {
  return [key_dtype = setup.node.outputs[0].dtype,
          value_dtype = setup.node.outputs[1].dtype](KernelContext& context) {
    const LookupTable& table = input_table(context);
    if (table.key_dtype() != key_dtype || table.value_dtype() != value_dtype) {
      reject("table '{}' maps {} to {}", table.name, to_string(table.key_dtype()),
             to_string(table.value_dtype()));
    }
    auto [keys, values] = table.entries();
    context.set_output(0, std::move(keys));
    context.set_output(1, std::move(values));
  };
}

void import_table(KernelContext& context) {
  input_table(context).fill(context.input(1), context.input(2), context.cancellation());
}

void initialize_table(KernelContext& context) {
  require_rank(context.input(1).shape(), 1, "the keys");
  table_to_initialize(context.input(0))
      .fill(context.input(1), context.input(2), context.cancellation());
}

}  // namespace

void add_table_kernels(Device& device) {
  for (const std::string table :
       {"HashTable", "MutableHashTable", "MutableHashTableOfTensors", "MutableDenseHashTable"}) {
    device.add(table, make_named_table);
    device.add(table + "V2", make_named_table);
    device.add("Anonymous" + table, make_anonymous_table);
  }
  for (const std::string suffix : {"", "V2"}) {
    device.add("LookupTableFind" + suffix, make_table_find);
    device.add("LookupTableSize" + suffix, make_table_size);
    device.add("LookupTableExport" + suffix, make_table_export);
    device.add_simple("LookupTableImport" + suffix, import_table);
    device.add_simple("InitializeTable" + suffix, initialize_table);
    device.add_simple("LookupTableInsert" + suffix, [](KernelContext& context) {
      input_table(context).insert(context.input(1), context.input(2));
    });
  }
  device.add_simple("LookupTableRemoveV2",
                    [](KernelContext& context) { input_table(context).remove(context.input(1)); });
}

}  // namespace headrace::cpu
