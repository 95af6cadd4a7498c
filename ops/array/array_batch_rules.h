#pragma once

#include <headrace/batching.h>

namespace headrace {

BatchedValues batch_shape(BatchedNode& batch);
BatchedValues batch_reshape(BatchedNode& batch);
BatchedValues batch_expand_dims(BatchedNode& batch);
BatchedValues batch_squeeze(BatchedNode& batch);
BatchedValues batch_transpose(BatchedNode& batch);
BatchedValues batch_pack(BatchedNode& batch);
BatchedValues batch_unpack(BatchedNode& batch);
BatchedValues batch_concat(BatchedNode& batch);
BatchedValues batch_split(BatchedNode& batch);
BatchedValues batch_slice(BatchedNode& batch);
BatchedValues batch_tile(BatchedNode& batch);
BatchedValues batch_pad(BatchedNode& batch);
BatchedValues batch_one_hot(BatchedNode& batch);
BatchedValues batch_strided_slice(BatchedNode& batch);
BatchedValues batch_gather(BatchedNode& batch);

}  // namespace headrace
