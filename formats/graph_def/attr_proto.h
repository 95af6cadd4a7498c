#pragma once

#include <headrace/attr.h>

#include "formats/allowance.h"
#include "formats/graph_def/graph_def.pb.h"

namespace headrace {

using AttrEntries = google::protobuf::RepeatedPtrField<proto::AttrEntry>;

DType read_dtype(int dtype);
Attrs read_attrs(const AttrEntries& entries, Allowance& allowance);
void write_attrs(const Attrs& attrs, AttrEntries& entries, Allowance& allowance);

/// Any negative size is unknown: Grappler numbers the unknown sizes from -2 down.
Shape read_shape(const proto::TensorShape& message);
void write_shape(const Shape& shape, proto::TensorShape& message);
/// The dtype must be one that tensors can hold.
Tensor read_tensor(const proto::Tensor& message, Allowance& allowance);
void write_tensor(const Tensor& tensor, proto::Tensor& message, Allowance& allowance);

}  // namespace headrace
