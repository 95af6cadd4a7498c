#include <headrace/shape_rules.h>

#include "core/elements.h"
#include "core/fail.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/data/tensor_wire.h"
#include "ops/cpu/sparse/sparse_io.h"
#include "ops/shapes/indices.h"

// Dense and sparse tensors to and from strings, and sparse ones to and from variants.
namespace headrace::cpu {
namespace {

Kernel make_parse_tensor(const KernelSetup& setup) {
  return [dtype = setup.node.outputs[0].dtype](KernelContext& context) {
    require_rank(context.input(0).shape(), 0, "the serialized tensor");
    context.set_output(0, parse_tensor(context.input(0).item<std::string>(), dtype));
  };
}

/// Tensors of one shape, stacked.
Kernel make_parse_tensors(const KernelSetup& setup) {
  return [dtype = setup.node.outputs[0].dtype](KernelContext& context) {
    const Tensor& serialized = context.input(0);
    if (serialized.size() == 0) reject("there is nothing to parse");
    Tensor stacked;
    for (std::int64_t i = 0; const std::string& bytes : serialized.values<std::string>()) {
      const Tensor row = parse_tensor(bytes, dtype);
      const Shape shape = chained_shape(serialized.shape(), row.shape());
      if (i == 0) stacked = Tensor(dtype, shape);
      if (shape != stacked.shape()) reject("tensor {} differs from the first in shape", i);
      copy_elements(dtype, row.data(), element_at(stacked.mutable_data(), dtype, i++ * row.size()),
                    row.size());
      context.cancellation().check(100 + row.size());
    }
    context.set_output(0, std::move(stacked));
  };
}

void output_serialized_tensor(KernelContext& context) {
  context.set_output(0, Tensor::scalar(serialize_tensor(context.input(0), StringForm::kListed)));
}

/// Writes one row of `triples`.
void write_triple(Sparse&& sparse, Tensor& triples, std::int64_t row) {
  if (triples.dtype() == DType::kVariant)
    return pack_sparse(std::move(sparse), static_cast<Handle*>(triples.mutable_data()) + 3 * row);
  std::string* to = &triples.mutable_values<std::string>()[3 * row];
  for (const Tensor* part : {&sparse.indices, &sparse.values, &sparse.shape})
    *to++ = serialize_tensor(*part, StringForm::kPacked);
}

Kernel make_serialize_sparse(const KernelSetup& setup) {
  return [dtype = setup.node.outputs[0].dtype](KernelContext& context) {
    Sparse sparse{context.input(0).owned(), context.input(1).owned(), context.input(2).owned()};
    sparse.check();
    write_triple(std::move(sparse), context.allocate_output(0, dtype, {3}), 0);
  };
}

Kernel make_serialize_many_sparse(const KernelSetup& setup) {
  return [dtype = setup.node.outputs[0].dtype](KernelContext& context) {
    const Sparse sparse = sparse_input(context, 0);
    if (sparse.rank() < 2) reject("a batch of sparse tensors needs at least two axes");
    sparse.check_bounds();
    sparse.check_order();
    const std::int64_t rows = sparse.dims()[0];
    Tensor& triples = context.allocate_output(0, dtype, {rows, 3});
    for (std::int64_t row = 0, entry = 0; row < rows; ++row) {
      write_triple(sparse.next_row(row, entry), triples, row);
      context.cancellation().check(300);
    }
  };
}

Sparse parse_sparse(const KernelContext& context, const Tensor& triples, DType dtype) {
  const Shape outer = shape_of_triples(triples);
  std::vector<Tensor> tensors;
  for (const std::string& bytes : triples.values<std::string>()) {
    tensors.push_back(parse_tensor(bytes, tensors.size() % 3 == 1 ? dtype : DType::kInt64));
    context.cancellation().check(100 + tensors.back().size());
  }
  std::vector<const Tensor*> parts;
  for (const Tensor& tensor : tensors) parts.push_back(&tensor);
  return stack_sparse(parts, outer);
}

Kernel make_deserialize_sparse(const KernelSetup& setup) {
  return [dtype = setup.node.outputs[1].dtype](KernelContext& context) {
    const Tensor& triples = context.input(0);
    Sparse sparse = triples.dtype() == DType::kVariant ? unpack_sparse(triples)
                                                       : parse_sparse(context, triples, dtype);
    if (sparse.values.dtype() != dtype) {
      reject("the sparse tensor is {}, but {} is expected", to_string(sparse.values.dtype()),
             to_string(dtype));
    }
    output_sparse(context, std::move(sparse));
  };
}

}  // namespace

void add_serialized_tensor_kernels(Device& device) {
  device.add("ParseTensor", make_parse_tensor);
  device.add("_ParseTensors", make_parse_tensors);
  device.add_simple("SerializeTensor", output_serialized_tensor);
  device.add("SerializeSparse", make_serialize_sparse);
  device.add("SerializeManySparse", make_serialize_many_sparse);
  for (const char* op : {"DeserializeSparse", "DeserializeManySparse"})
    device.add(op, make_deserialize_sparse);
}

}  // namespace headrace::cpu
