#include <headrace/datasets.h>

#include "datasets/builder/exprs.h"

namespace headrace {
namespace {

Tensor dense_default(const FeatureSpec& feature) {
  const bool is_sequence = feature.shape.rank() > 0 && feature.shape[0] == kUnknownDim;
  if (is_sequence) return feature.default_value.value_or(Tensor::zeros(feature.dtype, {}));
  return feature.default_value ? feature.default_value->reshaped(feature.shape)
                               : Tensor(feature.dtype, {0});
}

}  // namespace

Exprs parse_example(Expr serialized, const std::vector<FeatureSpec>& features) {
  std::vector<std::string> keys(features.size());
  std::vector<DType> dtypes(features.size());
  std::vector<Shape> shapes(features.size());
  std::vector<Tensor> defaults(features.size());
  std::ranges::transform(features, keys.begin(), &FeatureSpec::key);
  std::ranges::transform(features, dtypes.begin(), &FeatureSpec::dtype);
  std::ranges::transform(features, shapes.begin(), &FeatureSpec::shape);
  std::ranges::transform(features, defaults.begin(), dense_default);
  const Tensor none = Tensor(DType::kString, {0});  // of names, sparse keys and ragged keys
  const Exprs inputs = with_constants<Tensor>({serialized}, {none, none, Tensor::of(keys), none});
  return outputs_of(serialized.builder().op("ParseExampleV2", with_constants(inputs, defaults),
                                            {{"Tdense", dtypes},
                                             {"dense_shapes", shapes},
                                             {"num_sparse", 0},
                                             {"sparse_types", Attr::List()},
                                             {"ragged_value_types", Attr::List()},
                                             {"ragged_split_types", Attr::List()}}));
}

Exprs decode_csv(Expr records, const std::vector<Tensor>& defaults, const CsvFormat& format) {
  return outputs_of(records.builder().op("DecodeCSV", with_constants({records}, defaults),
                                         {{"field_delim", std::string(1, format.field_delim)},
                                          {"use_quote_delim", format.use_quote_delim},
                                          {"na_value", format.na_value},
                                          {"select_cols", format.select_cols}}));
}

}  // namespace headrace
