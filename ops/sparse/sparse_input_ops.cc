#include <fmt/format.h>

#include "ops/shapes/schemas.h"
#include "ops/sparse/sparse_shapes.h"

// The ops by which input pipelines make and carry sparse tensors.
namespace headrace {
namespace {

void add_cross_ops(OpRegistry& ops) {
  const auto add = [&](const char* name, const char* more_inputs, const char* dtype) {
    ops.add(OpDef(name, fmt::format("indices: N*int64, values: *sparse_types, shapes: N*int64, "
                                    "dense_inputs: *dense_types {} -> output_indices: int64, "
                                    "output_values: {}, output_shape: int64",
                                    more_inputs, dtype))
                .attr("N", 0)
                .shapes([](const Node& /*node*/) { return sparse_shapes(2); }));
  };
  add("SparseCross", "", "out_type");
  add("SparseCrossV2", ", sep: string", "string");
  add("SparseCrossHashed", ", num_buckets: int64, strong_hash: bool, salt: int64", "int64");
  ops.add(OpDef("RaggedCross",
                "ragged_values: *ragged_values_types, ragged_row_splits: *ragged_splits_types, "
                "sparse_indices: Nsparse*int64, sparse_values: *sparse_values_types, "
                "sparse_shape: Nsparse*int64, dense_inputs: *dense_types -> "
                "output_values: out_values_type, output_row_splits: out_row_splits_type")
              .attr("Nsparse", 0)
              .shapes([](const Node& /*node*/) { return std::vector(2, Shape::of_rank(1)); }));
}

void add_sparse_serializing_ops(OpRegistry& ops) {
  const auto add_serializer = [&](const char* name, const Shape& shape) {
    ops.add(OpDef(name,
                  "sparse_indices: int64, sparse_values: T, sparse_shape: int64 -> "
                  "serialized_sparse: out_type")
                .attr("out_type", DType::kString)
                .shape([shape](const Node& /*node*/) { return shape; }));
  };
  add_serializer("SerializeSparse", {3});
  add_serializer("SerializeManySparse", {kUnknownDim, 3});
  for (const auto& [name, dtype] : {std::pair("DeserializeSparse", "Tserialized"),
                                    std::pair("DeserializeManySparse", "string")}) {
    ops.add(OpDef(name, fmt::format("serialized_sparse: {} -> sparse_indices: int64, "
                                    "sparse_values: dtype, sparse_shape: int64",
                                    dtype))
                .shapes([](const Node& /*node*/) { return sparse_shapes(kUnknownDim); }));
  }
}

void add_sparse_dataset_ops(OpRegistry& ops) {
  for (const char* name : {"DenseToSparseBatchDataset", "ExperimentalDenseToSparseBatchDataset"}) {
    ops.add(OpDef(name,
                  "input_dataset: variant, batch_size: int64, row_shape: int64 -> handle: variant")
                .shape(scalar_shape));
  }
  ops.add(OpDef("SparseTensorSliceDataset",
                "indices: int64, values: Tvalues, dense_shape: int64 -> handle: variant")
              .shape(scalar_shape));
}

}  // namespace

void add_sparse_input_ops(OpRegistry& ops) {
  add_cross_ops(ops);
  add_sparse_serializing_ops(ops);
  add_sparse_dataset_ops(ops);
}

}  // namespace headrace
