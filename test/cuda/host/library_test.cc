#include "ops/cuda/runtime/library.h"

#include "ops/cuda/kernels/blas.h"
#include "ops/cuda/kernels/dnn.h"
#include "test/support/helpers.h"

namespace headrace::cuda {
namespace {

TEST(Library, FindsEveryImportInTheToolkitWithoutAGpu) {
  EXPECT_EQ(blas_obstacle(), "");
#ifdef HEADRACE_CUDNN
  EXPECT_EQ(dnn_obstacle(), "");
#else
  EXPECT_EQ(dnn_obstacle(), "this build has no cuDNN");
#endif
}

TEST(Library, NamesTheFileOrTheFunctionThatIsMissing) {
  Library absent("libabsent.so.9");
  EXPECT_EQ(absent.find<void*>("absent_function"), nullptr);
  EXPECT_THAT(absent.problem(), HasSubstr("libabsent.so.9 cannot be loaded"));
  Library older("libm.so.6");
  EXPECT_EQ(older.find<void*>("absent_function"), nullptr);
  EXPECT_THAT(older.problem(), HasSubstr("absent_function"));
}

}  // namespace
}  // namespace headrace::cuda
