#include "ops/cpu/data/example_parser.h"

#include "core/elements.h"
#include "ops/cpu/base/first_error.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/data/example_lists.h"
#include "ops/data/number_text.h"

namespace headrace::cpu {
namespace {

/// A feature during one call.
struct FeatureColumn {
  const FeatureSpec* spec;
  const Tensor* fallback = nullptr;  // of a dense feature
  void* values = nullptr;            // of a feature of fixed length
  std::span<ValueList> lists = {};   // of any other, for each record
};

/// Writes one record's value of a feature, which is empty if the record lacks it. A feature of
/// variable length is only measured.
void store_feature(const FeatureColumn& column, std::string_view feature, std::int64_t row) {
  const FeatureSpec& spec = *column.spec;
  if (spec.layout != FeatureLayout::kFixed) {
    const std::int64_t count = (column.lists[row] = measure_list(spec, feature)).count;
    if (spec.layout == FeatureLayout::kPadded && (spec.size == 0 ? count : count % spec.size) != 0)
      reject_value_count(spec, count);
  } else if (feature.empty()) {
    if (column.fallback->size() == 0) reject("it is missing, and has no default");
    copy_elements(spec.dtype, column.fallback->data(),
                  element_at(column.values, spec.dtype, row * spec.size), spec.size);
  } else {
    const std::int64_t count =
        read_values(spec.dtype, list_in(spec, feature), column.values, row * spec.size, spec.size);
    if (count != spec.size) reject_value_count(spec, count);
  }
}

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
      std::size_t column = columns.size();
      try {
        std::size_t position = 0;
        const auto note = [&](std::string_view key, std::string_view feature) {
          if (position == order.size()) {
            order.push_back({key, wanted.find(key)});
          } else if (!is_same_key(order[position].key, key)) {
            order[position] = {key, wanted.find(key)};
          }
          // Of entries with one key, the last that holds a list counts.
          if (!feature.empty()) features[order[position].column] = feature;
          ++position;
        };
        wire::for_each_entry<wire::kFeaturesField>(records[row], note);
        for (column = 0; column < columns.size(); ++column)
          store_feature(columns[column], std::exchange(features[column], {}), row);
      } catch (Error& error) {
        if (column < columns.size()) error.add_context("feature " + excerpt(wanted.keys[column]));
        error.add_context(example_label(row, names));
        throw;
      }
    }
  }

  std::span<const std::string> records;
  std::span<const std::string> names;
  std::span<const FeatureColumn> columns;
  const FeatureSet& wanted;
};

void* allocate_column(KernelContext& context, const FeatureSpec& spec, const Shape& row_shape) {
  Shape shape = context.input(0).shape();
  for (const std::int64_t dim : row_shape) shape.push_back(dim);
  return context.allocate_output(spec.port, spec.dtype, shape).mutable_data();
}

void output_padded_feature(KernelContext& context, const FeatureColumn& column) {
  const FeatureSpec& spec = *column.spec;
  const std::int64_t longest = longest_list(column.lists);
  Shape shape = spec.shape;
  shape[0] = longest == 0 ? 0 : longest / spec.size;
  void* const values = allocate_column(context, spec, shape);
  const double ns = 10 + static_cast<double>(longest);
  context.parallel_for(std::ssize(column.lists), ns, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; ++row) {
      const auto [list, count] = column.lists[row];
      read_values(spec.dtype, list, values, row * longest, count);
      fill_elements(spec.dtype, column.fallback->data(),
                    element_at(values, spec.dtype, row * longest + count), longest - count);
    }
  });
}

void output_variable_feature(KernelContext& context, const FeatureColumn& column) {
  const FeatureSpec& spec = *column.spec;
  if (spec.layout == FeatureLayout::kPadded) return output_padded_feature(context, column);
  const int rank = context.input(0).rank();
  if (rank > 1) reject("sparse and ragged features need one example, or a vector of them");
  if (spec.layout == FeatureLayout::kSparse) {
    const std::array splits = {std::int64_t{0}, std::int64_t{std::ssize(column.lists)}};
    return output_sparse_feature(context, spec, column.lists, splits, 1 + rank);
  }
  output_list_values(context, spec.port, spec.dtype, column.lists);
  output_splits(context, spec, 1, rank == 0 ? Tensor(DType::kInt64, {0}) : splits_of(column.lists));
}

void check_feature_default(const FeatureSpec& spec, std::string_view key, const Tensor& fallback) {
  if (spec.layout == FeatureLayout::kPadded && fallback.size() != 1) {
    reject("feature {} varies in length, so its default must be one value to pad with, not {}",
           excerpt(key), to_string(fallback.shape()));
  }
  if (spec.layout == FeatureLayout::kFixed && fallback.size() > 0 &&
      fallback.shape() != spec.shape) {
    reject("feature {} has the shape {}, but its default has {}", excerpt(key),
           to_string(spec.shape), to_string(fallback.shape()));
  }
}

}  // namespace

std::string example_label(std::int64_t row, std::span<const std::string> names) {
  return fmt::format("example {}{}", row, names.empty() ? "" : " " + excerpt(names[row]));
}

void parse_examples(KernelContext& context, const FeatureSet& wanted, int first_default,
                    std::span<const std::string> names) {
  const auto records = context.input(0).values<std::string>();
  if (!names.empty() && names.size() != records.size())
    reject("there are {} names for {} examples", names.size(), records.size());
  const auto is_variable = [](const FeatureSpec& spec) {
    return spec.layout != FeatureLayout::kFixed;
  };
  ValueLists lists(std::ranges::count_if(wanted.specs, is_variable) * records.size());
  std::span<ValueList> unclaimed = lists;
  std::vector<FeatureColumn> columns;
  columns.reserve(wanted.specs.size());
  for (const FeatureSpec& spec : wanted.specs) {
    FeatureColumn& column = columns.emplace_back(&spec);
    if (spec.is_dense()) {
      column.fallback = &context.input(first_default++);
      check_feature_default(spec, wanted.keys[columns.size() - 1], *column.fallback);
    }
    if (is_variable(spec)) {
      column.lists = unclaimed.first(records.size());
      unclaimed = unclaimed.subspan(records.size());
    } else {
      column.values = allocate_column(context, spec, spec.shape);
    }
  }
  const ExampleBatch batch{records, names, columns, wanted};
  const double ns = 15.0 * static_cast<double>(columns.size()) +
                    (records.empty() ? 0 : 0.1 * static_cast<double>(records[0].size()));
  parallel_for_first_error(context, std::ssize(records), ns,
                           [&](std::int64_t begin, std::int64_t end) { batch.parse(begin, end); });
  for (const FeatureColumn& column : columns) {
    if (is_variable(*column.spec)) output_variable_feature(context, column);
  }
}

}  // namespace headrace::cpu
