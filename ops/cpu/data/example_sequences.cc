#include "ops/cpu/data/example_lists.h"
#include "ops/cpu/data/example_parser.h"
#include "ops/data/number_text.h"
#include "ops/shapes/indices.h"

// The feature lists of SequenceExamples.
namespace headrace::cpu {
namespace {

/// One feature list of all the records.
struct StepColumn {
  ValueLists steps;
  PooledVector<std::int64_t> splits;      // which steps each record has
  std::optional<std::string_view> found;  // in the current record
};

void measure_steps(const FeatureSpec& spec, std::string_view feature_list, ValueLists& steps) {
  const std::size_t first = steps.size();
  for (wire::Reader reader(feature_list); !reader.is_done();) {
    if (reader.varint() != wire::tag(1, wire::kDelimited)) wire::reject_malformed();
    try {
      const ValueList step = measure_list(spec, reader.delimited());
      if (spec.is_dense() && step.count != spec.size) reject_value_count(spec, step.count);
      steps.push_back(step);
    } catch (Error& error) {
      error.add_context(fmt::format("step {}", steps.size() - first));
      throw;
    }
  }
}

void measure_record(std::string_view record, const FeatureSet& wanted,
                    std::span<const bool> may_be_missing, std::span<StepColumn> columns) {
  wire::for_each_entry<wire::kFeatureListsField>(
      record, [&](std::string_view key, std::string_view feature_list) {
        const std::size_t column = wanted.find(key);
        if (column < columns.size()) columns[column].found = feature_list;
      });
  for (std::size_t i = 0, dense = 0; i < columns.size(); ++i) {
    StepColumn& column = columns[i];
    try {
      const bool is_required = wanted.specs[i].is_dense() && !may_be_missing[dense++];
      if (is_required && !column.found) reject("it is missing, and allow_missing is not set");
      measure_steps(wanted.specs[i], std::exchange(column.found, {}).value_or(""), column.steps);
    } catch (Error& error) {
      error.add_context("feature list " + excerpt(wanted.keys[i]));
      throw;
    }
    column.splits.push_back(std::ssize(column.steps));
  }
}

/// Shorter sequences are padded with zeros or empty strings.
void output_dense_steps(KernelContext& context, const FeatureSpec& spec, const StepColumn& column) {
  const Shape& batch = context.input(0).shape();
  Tensor lengths(DType::kInt64, batch);
  std::int64_t longest = 0;
  for (std::size_t row = 0; std::int64_t& length : lengths.mutable_values<std::int64_t>()) {
    length = column.splits[row + 1] - column.splits[row];
    longest = std::max(longest, length);
    ++row;
  }
  Tensor dense =
      Tensor::zeros(spec.dtype, chained_shape(chained_shape(batch, {longest}), spec.shape));
  void* const values = dense.mutable_data();
  for (std::int64_t row = 0; row < lengths.size(); ++row) {
    const std::int64_t first = column.splits[row];
    for (std::int64_t step = first; step < column.splits[row + 1]; ++step) {
      read_values(spec.dtype, column.steps[step].bytes, values,
                  (row * longest + step - first) * spec.size, spec.size);
    }
    context.cancellation().check(longest * spec.size);
  }
  context.set_output(spec.port, std::move(dense));
  if (spec.port_stride > 0) context.set_output(spec.port_of_part(1), std::move(lengths));
}

void output_ragged_steps(KernelContext& context, const FeatureSpec& spec,
                         const StepColumn& column) {
  output_list_values(context, spec.port, spec.dtype, column.steps);
  output_splits(context, spec, 1,
                Tensor::of<std::int64_t>({column.splits.begin(), column.splits.end()}));
  output_splits(context, spec, 2, splits_of(column.steps));
}

}  // namespace

void parse_feature_lists(KernelContext& context, const FeatureSet& wanted,
                         std::span<const bool> may_be_missing, std::span<const std::string> names) {
  const auto records = context.input(0).values<std::string>();
  const int rank = context.input(0).rank();
  if (rank > 1) reject("it needs one SequenceExample, or a vector of them");
  if (const auto dense = std::ranges::count_if(wanted.specs, &FeatureSpec::is_dense);
      dense != std::ssize(may_be_missing))
    reject("there are {} flags for {} dense feature lists", may_be_missing.size(), dense);
  constexpr std::size_t kUsualSteps = 64;
  std::vector<StepColumn> columns(wanted.specs.size());
  for (StepColumn& column : columns) {
    column.steps.reserve(kUsualSteps);
    column.splits.reserve(records.size() + 1);
    column.splits.push_back(0);
  }
  for (std::int64_t row = 0; row < std::ssize(records); ++row) {
    try {
      measure_record(records[row], wanted, may_be_missing, columns);
    } catch (Error& error) {
      error.add_context(example_label(row, names));
      throw;
    }
    context.cancellation().check(std::ssize(records[row]) + 10 * std::ssize(columns));
  }
  for (std::size_t i = 0; const FeatureSpec& spec : wanted.specs) {
    const StepColumn& column = columns[i++];
    if (spec.is_dense()) {
      output_dense_steps(context, spec, column);
    } else if (spec.layout == FeatureLayout::kRagged) {
      output_ragged_steps(context, spec, column);
    } else {
      output_sparse_feature(context, spec, column.steps, column.splits, 2 + rank);
    }
  }
}

}  // namespace headrace::cpu
