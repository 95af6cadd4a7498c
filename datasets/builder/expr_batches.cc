#include <headrace/datasets.h>

#include "core/fail.h"
#include "datasets/builder/exprs.h"

namespace headrace {
namespace {

std::vector<Type> batched_types(std::vector<Type> types, std::int64_t size, bool drop_remainder) {
  if (size <= 0) reject("the batch size must be positive, not {}", size);
  for (Type& type : types) {
    if (type.shape.has_rank()) type.shape.insert(0, drop_remainder ? size : kUnknownDim);
  }
  return types;
}

std::vector<Type> unbatched_types(std::vector<Type> types) {
  for (Type& type : types) {
    if (type.shape.is_scalar()) reject("a scalar is not a batch");
    if (type.shape.has_rank()) type.shape.erase(0);
  }
  return types;
}

}  // namespace

DatasetExpr DatasetExpr::batch(std::int64_t size, bool drop_remainder,
                               std::int64_t num_parallel_calls) const {
  Builder& builder = handle_.builder();
  Exprs inputs = {handle_, builder.constant(size)};
  if (num_parallel_calls != 0) inputs.push_back(builder.constant(num_parallel_calls));
  inputs.push_back(builder.constant(drop_remainder));
  return {num_parallel_calls == 0 ? "BatchDatasetV2" : "ParallelBatchDataset", inputs,
          batched_types(types_, size, drop_remainder)};
}

DatasetExpr DatasetExpr::padded_batch(std::int64_t size, std::vector<Shape> padded_shapes,
                                      std::vector<Tensor> padding_values,
                                      bool drop_remainder) const {
  for (const std::size_t count : {padded_shapes.size(), padding_values.size()}) {
    if (count != 0 && count != types_.size())
      reject("there are {} components, but {} shapes or padding values", types_.size(), count);
  }
  std::vector<Type> types = types_;
  std::vector<Tensor> constants = {Tensor::scalar(size)};
  constants.reserve(2 * types.size() + 2);
  for (std::size_t i = 0; i < types.size(); ++i) {
    Shape& shape = types[i].shape;
    if (!padded_shapes.empty()) shape = std::move(padded_shapes[i]);
    if (!shape.has_rank()) reject("component {} has no known rank: give its padded shape", i);
    constants.push_back(Tensor::of(std::vector<std::int64_t>(shape.begin(), shape.end())));
  }
  std::vector<DType> dtypes(types.size());
  for (std::size_t i = 0; i < types.size(); ++i) {
    dtypes[i] = types[i].dtype;
    constants.push_back(padding_values.empty() ? Tensor::zeros(dtypes[i], {})
                                               : std::move(padding_values[i]));
  }
  constants.push_back(Tensor::scalar(drop_remainder));
  return {"PaddedBatchDatasetV2",
          with_constants({handle_}, constants),
          batched_types(types, size, drop_remainder),
          {{"N", types.size()}, {"Toutput_types", dtypes}}};
}

DatasetExpr DatasetExpr::unbatch() const {
  return {"UnbatchDataset", {handle_}, unbatched_types(types_)};
}

DatasetExpr DatasetExpr::rebatch(std::int64_t size, bool drop_remainder) const {
  return {"RebatchDatasetV2",
          with_constants<Tensor>(
              {handle_}, {Tensor::of<std::int64_t>({size}), Tensor::scalar(drop_remainder)}),
          batched_types(unbatched_types(types_), size, drop_remainder)};
}

}  // namespace headrace
