#include <unordered_map>

#include "core/elements.h"
#include "ops/cpu/base/first_error.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/data/example_wire.h"
#include "ops/data/number_text.h"

namespace headrace::cpu {
namespace {

/// By the number of its field in Feature, less one.
constexpr std::array kFeatureDTypes = {DType::kString, DType::kFloat32, DType::kInt64};

/// What a node's attributes say of a dense feature.
struct FeatureSpec {
  FeatureSpec(DType dtype, const Shape& shape)
      : dtype(dtype), shape(shape), is_padded(shape.rank() > 0 && shape[0] == kUnknownDim) {
    const auto* kind = std::ranges::find(kFeatureDTypes, dtype);
    if (kind == kFeatureDTypes.end())
      reject("a feature is float32, int64 or string, not {}", to_string(dtype));
    tag = wire::tag(1 + (kind - kFeatureDTypes.begin()), wire::kDelimited);
    Shape step = shape;
    if (is_padded) step.erase(0);
    if (!step.is_fully_known())
      reject("only a feature's first dimension may be unknown, unlike in {}", to_string(shape));
    size = step.num_elements();
  }

  DType dtype;
  Shape shape;
  bool is_padded;     // its first axis is as long as the longest in the batch
  std::uint64_t tag;  // of its list in a Feature
  std::int64_t size;  // of the whole or, if it is padded, of one step along the first axis
};

/// A dense feature during one call.
struct FeatureColumn {
  const FeatureSpec* spec;
  std::string_view key;
  const Tensor* fallback;
  void* values = nullptr;               // null while a padded feature is only being measured
  std::int64_t row_size = 0;            // of `values`
  std::vector<std::string_view> lists;  // of a padded feature, for each record
  std::vector<std::int64_t> counts;
};

std::int64_t read_values(const FeatureColumn& column, std::string_view list, std::int64_t row) {
  const auto read = [&]<class T>(T* values) {
    return wire::read_list(wire::Reader(list), values + row * column.row_size, column.row_size);
  };
  const DType dtype = column.spec->dtype;
  if (dtype == DType::kFloat32) return read(static_cast<float*>(column.values));
  if (dtype == DType::kInt64) return read(static_cast<std::int64_t*>(column.values));
  return read(static_cast<std::string*>(column.values));
}

[[noreturn]] void reject_feature_kind(std::uint64_t tag, DType wanted) {
  const std::uint64_t field = tag >> 3;
  if ((tag & 7) != wire::kDelimited || field < 1 || field > kFeatureDTypes.size())
    wire::reject_malformed();
  reject("it is {}, but {} is expected", to_string(kFeatureDTypes[field - 1]), to_string(wanted));
}

/// Writes one record's value of a feature, which is empty if the record lacks it. A padded feature
/// is only measured.
void store_feature(FeatureColumn& column, std::string_view feature, std::int64_t row) {
  const FeatureSpec& spec = *column.spec;
  if (feature.empty()) {
    if (spec.is_padded) return;
    if (column.fallback->size() == 0) reject("it is missing, and has no default");
    return copy_elements(spec.dtype, column.fallback->data(),
                         element_at(column.values, spec.dtype, row * spec.size), spec.size);
  }
  wire::Reader reader(feature);
  if (const std::uint64_t tag = reader.varint(); tag != spec.tag)
    reject_feature_kind(tag, spec.dtype);
  const std::string_view list = reader.delimited();
  const std::int64_t count = read_values(column, list, row);
  if (spec.is_padded ? (spec.size == 0 ? count : count % spec.size) != 0 : count != spec.size)
    reject("it has {} values, which do not make the shape {}", count, to_string(spec.shape));
  if (!spec.is_padded) return;
  column.lists[row] = list;
  column.counts[row] = count;
}

/// Finds a column by its key.
class FeatureIndex {
 public:
  explicit FeatureIndex(std::span<const FeatureColumn> columns) : columns_(columns) {
    constexpr std::size_t kMostSearched = 16;  // fewer than this are not worth a table
    for (std::size_t i = 0; i < columns.size(); ++i) {
      if (columns.size() > kMostSearched) table_.emplace(columns[i].key, i);
      if (find(columns[i].key) != i)
        reject("feature {} is asked for twice", excerpt(columns[i].key));
    }
  }

  /// The number of columns if there is none.
  std::size_t find(std::string_view key) const {
    if (table_.empty())
      return std::ranges::find(columns_, key, &FeatureColumn::key) - columns_.begin();
    const auto found = table_.find(key);
    return found == table_.end() ? columns_.size() : found->second;
  }

 private:
  std::span<const FeatureColumn> columns_;
  std::unordered_map<std::string_view, std::size_t> table_;
};

/// Keys are short, and a call to memcmp would cost more than comparing them.
bool is_same_key(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return false;
  if (a.size() > 16) return a == b;
  if (a.size() < 4)
    return a.empty() ||
           (a[0] == b[0] && a.back() == b.back() && a[a.size() / 2] == b[a.size() / 2]);
  const auto are_ends_equal = [&](std::size_t width) {
    return std::memcmp(a.data(), b.data(), width) == 0 &&
           std::memcmp(a.data() + a.size() - width, b.data() + a.size() - width, width) == 0;
  };
  return a.size() < 8 ? are_ends_equal(4) : are_ends_equal(8);
}

struct ExampleBatch {
  void parse(std::int64_t begin, std::int64_t end) const {
    struct Seen {
      std::string_view key;
      std::size_t column;
    };
    thread_local std::vector<Seen> order_storage;
    thread_local std::vector<std::string_view> feature_storage;
    // Records mostly list their keys in the order of the one before, which spares the search.
    std::vector<Seen>& order = order_storage;
    order.clear();
    feature_storage.assign(columns.size() + 1, {});  // the last takes what nobody asked for
    std::string_view* features = feature_storage.data();

    for (std::int64_t row = begin; row < end; ++row) {
      const FeatureColumn* current = nullptr;
      try {
        std::size_t position = 0;
        wire::for_each_feature(records[row], [&](std::string_view key, std::string_view feature) {
          if (position == order.size()) {
            order.push_back({key, index.find(key)});
          } else if (!is_same_key(order[position].key, key)) {
            order[position] = {key, index.find(key)};
          }
          // Of entries with one key, the last that holds a list counts.
          if (!feature.empty()) features[order[position].column] = feature;
          ++position;
        });
        for (std::size_t i = 0; i < columns.size(); ++i) {
          current = &columns[i];
          store_feature(columns[i], std::exchange(features[i], {}), row);
        }
      } catch (Error& error) {
        if (current) error.add_context("feature " + excerpt(current->key));
        error.add_context(
            fmt::format("example {}{}", row, names.empty() ? "" : " " + excerpt(names[row])));
        throw;
      }
    }
  }

  std::span<const std::string> records;
  std::span<const std::string> names;
  std::span<FeatureColumn> columns;
  const FeatureIndex& index;
};

void allocate_column(KernelContext& context, int port, FeatureColumn& column,
                     const Shape& row_shape) {
  Shape shape = context.input(0).shape();
  for (const std::int64_t dim : row_shape) shape.push_back(dim);
  column.values = context.allocate_output(port, column.spec->dtype, shape).mutable_data();
  column.row_size = extent(row_shape, 0, row_shape.rank());
}

void write_padded(KernelContext& context, int port, FeatureColumn& column) {
  const FeatureSpec& spec = *column.spec;
  const std::int64_t longest = column.counts.empty() ? 0 : std::ranges::max(column.counts);
  Shape shape = spec.shape;
  shape[0] = longest == 0 ? 0 : longest / spec.size;
  allocate_column(context, port, column, shape);
  const double ns = 10 + static_cast<double>(longest);
  context.parallel_for(std::ssize(column.lists), ns, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; ++row) {
      const std::int64_t count = read_values(column, column.lists[row], row);
      fill_elements(spec.dtype, column.fallback->data(),
                    element_at(column.values, spec.dtype, row * longest + count), longest - count);
    }
  });
}

void check_feature_default(const FeatureColumn& column) {
  const Tensor& fallback = *column.fallback;
  if (column.spec->is_padded && fallback.size() != 1) {
    reject("feature {} varies in length, so its default must be one value to pad with, not {}",
           excerpt(column.key), to_string(fallback.shape()));
  }
  if (!column.spec->is_padded && fallback.size() > 0 && fallback.shape() != column.spec->shape) {
    reject("feature {} has the shape {}, but its default has {}", excerpt(column.key),
           to_string(column.spec->shape), to_string(fallback.shape()));
  }
}

/// The records are the first input, in any shape, and the defaults are the last inputs.
void parse_examples(KernelContext& context, std::span<const FeatureSpec> specs,
                    std::span<const std::string> keys, std::span<const std::string> names) {
  const auto records = context.input(0).values<std::string>();
  if (keys.size() != specs.size())
    reject("there are {} dense keys for {} dense features", keys.size(), specs.size());
  if (!names.empty() && names.size() != records.size())
    reject("there are {} names for {} examples", names.size(), records.size());
  const auto count = static_cast<int>(specs.size());
  std::vector<FeatureColumn> columns;
  columns.reserve(count);
  for (int i = 0; i < count; ++i) {
    columns.push_back({&specs[i], keys[i], &context.input(context.input_count() - count + i)});
    FeatureColumn& column = columns.back();
    check_feature_default(column);
    if (specs[i].is_padded) {
      column.lists.resize(records.size());
      column.counts.resize(records.size());
    } else {
      allocate_column(context, i, column, specs[i].shape);
    }
  }
  const FeatureIndex index(columns);
  const ExampleBatch batch{records, names, columns, index};
  const double ns =
      15.0 * count + (records.empty() ? 0 : 0.1 * static_cast<double>(records[0].size()));
  parallel_for_first_error(context, std::ssize(records), ns,
                           [&](std::int64_t begin, std::int64_t end) { batch.parse(begin, end); });
  for (int i = 0; i < count; ++i) {
    if (specs[i].is_padded) write_padded(context, i, columns[i]);
  }
}

std::vector<FeatureSpec> dense_features(const Node& node) {
  const auto dtypes = node.list_attr<DType>("Tdense");
  const auto shapes = node.list_attr<Shape>("dense_shapes");
  if (node.outputs.size() != dtypes.size()) {
    fail(ErrorCode::kUnimplemented,
         "{} with {} features is not supported; a FixedLenSequenceFeature gives padded values",
         node.op, node.attr<Attr::List>("sparse_types").empty() ? "ragged" : "sparse");
  }
  if (shapes.size() != dtypes.size()) reject("Tdense and dense_shapes differ in length");
  std::vector<FeatureSpec> specs;
  specs.reserve(dtypes.size());
  for (std::size_t i = 0; i < dtypes.size(); ++i) specs.emplace_back(dtypes[i], shapes[i]);
  return specs;
}

Kernel make_parse_example(const KernelSetup& setup) {
  return [specs = dense_features(setup.node)](KernelContext& context) {
    std::vector<std::string> keys;
    keys.reserve(specs.size());
    for (int i = 2; i < context.input_count() - std::ssize(specs); ++i)
      keys.push_back(context.input(i).item<std::string>());
    parse_examples(context, specs, keys, context.input(1).values<std::string>());
  };
}

Kernel make_parse_example_v2(const KernelSetup& setup) {
  return [specs = dense_features(setup.node)](KernelContext& context) {
    if (context.input(2).size() > 0 || context.input(4).size() > 0)
      reject("there are sparse or ragged keys, but no types for them");
    parse_examples(context, specs, context.input(3).values<std::string>(),
                   context.input(1).values<std::string>());
  };
}

Kernel make_parse_single_example(const KernelSetup& setup) {
  return [specs = dense_features(setup.node),
          keys = setup.node.list_attr<std::string>("dense_keys")](KernelContext& context) {
    parse_examples(context, specs, keys, {});
  };
}

}  // namespace

void add_example_kernels(Device& device) {
  device.add("ParseExample", make_parse_example);
  device.add("ParseExampleV2", make_parse_example_v2);
  device.add("ParseSingleExample", make_parse_single_example);
}

}  // namespace headrace::cpu
