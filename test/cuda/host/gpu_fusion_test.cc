#include "passes/manager.h"
#include "session/binding.h"
#include "test/support/helpers.h"

// The passes that only a GPU's `fast` has.
namespace headrace {
namespace {

constexpr const char* kLayerInputs = R"(
x = Placeholder() dtype=float32 shape=<?,4>
w = Placeholder() dtype=float32 shape=<4,6>
b = Placeholder() dtype=float32 shape=<6>
heads = Placeholder() dtype=float32 shape=<1,?,2,4>
swap = Const() value=int32<4>[0,2,1,3]
product = MatMul(x, w)
)";

Module fused_for(bool is_gpu, const std::string& nodes,
                 const char* passes = "gpu_attention_fusion,gpu_product_fusion") {
  Module module =
      bind_signature(parse(kLayerInputs + nodes), {{"x", "w", "b", "heads"}, {"y"}}).module;
  run_passes(Pipeline::parse(passes, pass_registry(), is_gpu), pass_registry(), module, {});
  return module;
}

std::string text_for_gpu(const std::string& nodes) { return text_of(fused_for(true, nodes)); }

std::string gelu_layer(const char* cubic) {
  return fmt::format(R"(z = AddV2(b, product)
half = Const() value=float32<>[0.5]
one = Const() value=float32<>[1]
three = Const() value=float32<>[3]
cubic = Const() value=float32<>[{}]
scale = Const() value=float32<>[0.7978845608]
cube = Pow(z, three)
term = Mul(cubic, cube)
sum = AddV2(z, term)
scaled = Mul(sum, scale)
tanh = Tanh(scaled)
step = AddV2(one, tanh)
halved = Mul(z, half)
gelu = Mul(halved, step)
)",
                     cubic);
}

TEST(GpuProductFusion, TakesABiasAndAnActivation) {
  EXPECT_THAT(text_for_gpu("y = BiasAdd(product, b)"), HasSubstr("_Product(x, w, b)"));
  const std::string relu = "z = BiasAdd(product, b)\ny = Relu(z)";
  EXPECT_THAT(text_for_gpu(relu), HasSubstr("activation=\"Relu\""));
  EXPECT_THAT(text_for_gpu(gelu_layer("0.044715") + "y = Identity(gelu)"),
              HasSubstr("activation=\"Gelu\""));
  EXPECT_THAT(text_of(fused_for(false, relu)), Not(HasSubstr("_Product")));
}

TEST(GpuProductFusion, LeavesWhatItCannotImproveOrMustNotRound) {
  for (const std::string& nodes :
       {std::string("z = BiasAdd(product, b)\ny = Sigmoid(z)"),
        std::string("z = BiasAdd(product, b)\nalias = Identity(z)\ny = Floor(alias)"),
        std::string("z = BiasAdd(product, b)\ny = Pack(z, product)"),
        gelu_layer("0.0447") + "y = Identity(gelu)",
        gelu_layer("0.044715") + "y = Pack(gelu, tanh)"}) {
    EXPECT_THAT(text_for_gpu(nodes), Not(HasSubstr("_Product"))) << nodes;
  }
}

TEST(GpuProductFusion, ReadsAndWritesThroughTransposes) {
  const std::string text =
      text_for_gpu("a = Transpose(heads, swap)\nc = BatchMatMulV2(a, w)\ny = Transpose(c, swap)");
  EXPECT_THAT(text, testing::AllOf(HasSubstr("_Product(heads, w) a_axes=[0,2,1,3]"),
                                   HasSubstr("result_axes=[0,2,1,3]")));
}

TEST(GpuAttentionFusion, IsInexactAndGuarded) {
  const std::string attention = R"(scores = BatchMatMulV2(heads, heads) adj_y=true
weights = Softmax(scores)
mixed = BatchMatMulV2(weights, heads)
)";
  EXPECT_THAT(text_for_gpu(attention + "y = Neg(mixed)"), HasSubstr("_Attention"));
  EXPECT_THAT(text_for_gpu(attention + "y = Floor(mixed)"), Not(HasSubstr("_Attention")));
  EXPECT_THAT(text_of(fused_for(true, attention + "y = Neg(mixed)", "attention_fusion")),
              Not(HasSubstr("_Attention")));
}

}  // namespace
}  // namespace headrace
