#include <headrace/datasets.h>

#include "core/fail.h"
#include "datasets/builder/exprs.h"

namespace headrace {
namespace {

constexpr std::int64_t kFileBufferBytes = 256 << 10;

Attrs source_attrs(const Exprs& components) {
  if (components.empty()) reject("a dataset needs at least one component");
  return {{"Toutput_types", dtypes_of(components)}};
}

Exprs file_inputs(const Expr& filenames, const std::string& compression) {
  Builder& builder = filenames.builder();
  return {filenames, builder.constant(compression), builder.constant(kFileBufferBytes)};
}

}  // namespace

DatasetExpr DatasetExpr::from_tensors(const Exprs& components) {
  return {"TensorDataset", components, types_of(components), source_attrs(components)};
}

DatasetExpr DatasetExpr::from_tensor_slices(const Exprs& components) {
  std::vector<Type> types = types_of(components);
  for (Type& type : types) {
    if (type.shape.is_scalar()) reject("a scalar cannot be sliced");
    if (type.shape.has_rank()) type.shape.erase(0);
  }
  return {"TensorSliceDataset", components, types, source_attrs(components)};
}

DatasetExpr DatasetExpr::range(Builder& builder, std::int64_t start, std::int64_t stop,
                               std::int64_t step) {
  return {"RangeDataset",
          {builder.constant(start), builder.constant(stop), builder.constant(step)},
          {{DType::kInt64, Shape()}}};
}

DatasetExpr DatasetExpr::tf_records(Expr filenames, const std::string& compression) {
  return {"TFRecordDataset", file_inputs(filenames, compression), {{DType::kString, Shape()}}};
}

DatasetExpr DatasetExpr::text_lines(Expr filenames, const std::string& compression) {
  return {"TextLineDataset", file_inputs(filenames, compression), {{DType::kString, Shape()}}};
}

DatasetExpr DatasetExpr::fixed_length_records(Expr filenames, std::int64_t record_bytes,
                                              std::int64_t header_bytes, std::int64_t footer_bytes,
                                              const std::string& compression) {
  Exprs inputs = with_constants<std::int64_t>(
      {filenames}, {header_bytes, record_bytes, footer_bytes, kFileBufferBytes});
  inputs.push_back(filenames.builder().constant(compression));
  return {"FixedLengthRecordDatasetV2", inputs, {{DType::kString, Shape()}}};
}

DatasetExpr DatasetExpr::csv(Expr filenames, const std::vector<Tensor>& defaults, bool header,
                             const CsvFormat& format, const std::string& compression) {
  if (defaults.empty()) reject("a dataset needs at least one component");
  const Exprs settings = with_constants<Tensor>(
      file_inputs(filenames, compression),
      {Tensor::scalar(header), Tensor::scalar(std::string(1, format.field_delim)),
       Tensor::scalar(format.use_quote_delim), Tensor::scalar(format.na_value),
       Tensor::of(format.select_cols)});
  Exprs inputs = with_constants(settings, defaults);
  inputs.push_back(filenames.builder().constant(Tensor(DType::kInt64, {0})));  // exclude_cols
  std::vector<Type> types;
  types.reserve(defaults.size());
  for (const Tensor& value : defaults) types.push_back({value.dtype(), Shape()});
  return {"CSVDatasetV2", inputs, types};
}

}  // namespace headrace
