#include <cfenv>

#include <headrace/datasets.h>
#include <headrace/ops.h>

#include "test/support/helpers.h"

#ifdef __x86_64__
#include <pmmintrin.h>
#endif

namespace headrace {
namespace {

/// Rounds upward and, on x86-64, flushes subnormals as TensorFlow's threads do.
class OddFloatMode {
 public:
  OddFloatMode() {
    std::fesetround(FE_UPWARD);
#ifdef __x86_64__
    _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
    _MM_SET_DENORMALS_ZERO_MODE(_MM_DENORMALS_ZERO_ON);
#endif
  }
  OddFloatMode(const OddFloatMode&) = delete;
  OddFloatMode& operator=(const OddFloatMode&) = delete;
  ~OddFloatMode() {
    EXPECT_EQ(std::fegetround(), FE_UPWARD);
#ifdef __x86_64__
    EXPECT_EQ(_MM_GET_FLUSH_ZERO_MODE(), _MM_FLUSH_ZERO_ON);
#endif
    std::fesetenv(FE_DFL_ENV);
  }
};

std::vector<Tensor> subnormal_results(const SessionOptions& options) {
  const Session session(parse(R"(
    x = Const() value=float32<1000000>[-90]
    small = Const() value=float32<>[-90]
    factor = Const() value=float32<>[0.3]
    a = Exp(x)
    b = Exp(small)
    c = Sigmoid(x)
    y = Mul(a, factor)
    z = Mul(b, factor)
    w = Mul(c, factor))"),
                        options);
  return session.run({"y", "z", "w"});
}

TEST(FloatMode, OfACallerReachesNoResultOnAnyThread) {
  const std::vector<Tensor> wanted = subnormal_results({"none", 1, 1});
  ASSERT_GT(wanted[1].item<float>(), 0);
  for (const char* passes : {"none", "default"}) {
    {
      const OddFloatMode mode;
      EXPECT_EQ(subnormal_results({passes, 5, 5}), wanted);
    }
    EXPECT_EQ(subnormal_results({passes, 5, 5}), wanted);  // on the threads that it started
  }
}

TEST(FloatMode, OfAConsumerReachesNoElement) {
  const Tensor rows = tensor("float32<3,100000>[-90]");
  const Tensor wanted = run_op("Exp", {tensor("float32<100000>[-90]")});
  for (const int calls : {0, 2}) {
    Module module(op_registry());
    Builder builder(module);
    const DatasetExpr dataset = DatasetExpr::from_tensor_slices({builder.constant(rows)})
                                    .map([](Expr x) { return x.builder().op("Exp", {x}); }, calls);
    const OddFloatMode mode;
    DatasetIterator iterator(Session(module).run({dataset.handle().name()})[0]);
    for (std::vector<Tensor> element; iterator.next(element);) EXPECT_EQ(element[0], wanted);
  }
}

}  // namespace
}  // namespace headrace
