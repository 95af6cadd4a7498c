#include "datasets/state/archive.h"

#include <gtest/gtest.h>

#include <headrace/error.h>

namespace headrace {
namespace {

/// A scalar variant that holds a sparse part, which is such a variant again, down to a number.
std::string nested_variants(int depth) {
  std::string bytes;
  Archive archive = Archive::saving(bytes);
  for (int level = 0; level < depth; ++level) {
    archive.agree(std::string("variant"));
    archive.agree(std::vector<std::int64_t>());
    archive.agree(1);
  }
  archive.agree(Tensor::scalar(1.0F));
  return bytes;
}

TEST(Archive, RefusesHandlesThatAreNestedTooDeepForTheStack) {
  EXPECT_EQ(Archive::loading(nested_variants(3)).agree(Tensor()).dtype(), DType::kVariant);
  EXPECT_THROW(Archive::loading(nested_variants(200'000)).agree(Tensor()), Error);
}

}  // namespace
}  // namespace headrace
