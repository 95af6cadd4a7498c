#pragma once

#include <headrace/graph.h>

#include "formats/onnx/external_data.h"

namespace headrace::onnx {

/// Throws kUnimplemented for an element type that we lack.
Tensor read_tensor(const proto::Tensor& message, ExternalData& external);
Tensor read_sparse_tensor(const proto::SparseTensor& message, ExternalData& external,
                          Allowance& allowance);

/// Writes only the dtype and the shape.
void describe_tensor(const Tensor& tensor, proto::Tensor& message);
void write_tensor(const Tensor& tensor, proto::Tensor& message);

/// The dtype is kUnknown for anything but a tensor that we can hold.
Interface::Entry read_value_info(const proto::ValueInfo& message);
void write_value_info(const Interface::Entry& entry, proto::ValueInfo& message);

}  // namespace headrace::onnx
