#include <fstream>

#include <nlohmann/json.hpp>

#include "core/dispatch.h"
#include "test/cli/program.h"
#include "test/support/helpers.h"

// Public graphs with TensorFlow's outputs, which are not kept in this repository. HEADRACE_CORPUS
// names a folder of cases, as docs/internals/testing.md describes.
namespace headrace {
namespace {

using CaseFile = nlohmann::ordered_json;

void expect_within(const Tensor& got, const Tensor& wanted, double rtol, double atol) {
  ASSERT_EQ(Type::of(got), Type::of(wanted));
  if (!contains(kFloats | kHalves, got.dtype())) {
    ASSERT_EQ(got, wanted);
    return;
  }
  const Tensor a = cast(got, DType::kFloat64);
  const Tensor b = cast(wanted, DType::kFloat64);
  for (std::int64_t i = 0; i < a.size(); ++i) {
    ASSERT_NEAR(a.values<double>()[i], b.values<double>()[i],
                atol + rtol * std::abs(b.values<double>()[i]))
        << "at index " << i;
  }
}

class Corpus : public testing::TestWithParam<const char*> {};

TEST_P(Corpus, MatchesTensorFlow) {
  const char* corpus = std::getenv("HEADRACE_CORPUS");
  if (!corpus || !std::filesystem::is_directory(corpus))
    GTEST_SKIP() << "HEADRACE_CORPUS names no folder";
  const std::filesystem::path folder = std::filesystem::path(corpus) / GetParam();
  const CaseFile spec = CaseFile::parse(std::ifstream(folder / "case.json"));
  const auto path = [&](const CaseFile& file) {
    return (folder / file.get<std::string>()).string();
  };
  const CaseFile init_feeds = spec.value("init_feeds", CaseFile::object());
  for (const char* passes : {"none", "default"}) {
    SCOPED_TRACE(passes);
    const ScratchFolder out;
    std::vector<std::string> arguments = {"run",   path(spec["graph"]), "--passes", passes, "--out",
                                          out / ""};
    for (const auto& feed : spec["feeds"].items())
      arguments.insert(arguments.end(), {"--feed", feed.key() + "=" + path(feed.value())});
    for (const CaseFile& init : spec.value("init", CaseFile::array()))
      arguments.insert(arguments.end(), {"--init", init.get<std::string>()});
    for (const auto& feed : init_feeds.items())
      arguments.insert(arguments.end(), {"--init-feed", feed.key() + "=" + path(feed.value())});
    for (const CaseFile& tag : spec.value("tags", CaseFile::array()))
      arguments.insert(arguments.end(), {"--tags", tag.get<std::string>()});
    for (const auto& fetch : spec["fetches"].items())
      arguments.insert(arguments.end(), {"--fetch", fetch.key()});
    const ProgramRun outcome = run_headrace(arguments);
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    int index = 0;
    for (const CaseFile& wanted : spec["fetches"]) {
      expect_within(load_npy(out / ("out" + std::to_string(index++) + ".npy")),
                    load_npy(path(wanted)), spec["rtol"], spec["atol"]);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(
    , Corpus,
    testing::Values("bigdl_consts_text", "bigdl_mlp_gradients", "cppflow_tf2_frozen",
                    "dl4j_case_text", "dl4j_conv_mix", "dl4j_gru_dynamic_f64", "dl4j_if",
                    "dl4j_lenet", "dl4j_losses_f64", "dl4j_nested_while_text",
                    "dl4j_separable_dilated", "dl4j_sharded_embedding", "dl4j_tensor_array_text",
                    "espcn_x2", "fsrcnn_small_x2", "haskell_mnist_train", "hey_snips_dilated",
                    "keras_sru_unrolled", "kws_basic_lstm", "kws_cnn", "kws_dnn", "kws_ds_cnn",
                    "kws_gru", "mlnet_cifar_frozen", "mobilenet_v1_025", "mtcnn",
                    "ngraph_axpy_text", "ngraph_fused_matmul_text", "rust_regression_train",
                    "sm_batch_norm_sgd_train_text", "sm_cifar_adam_train", "sm_counter",
                    "sm_embedding_keras_adam_train", "sm_factorization_machine_text",
                    "sm_half_plus_two", "sm_keras_batch_norm_cond", "sm_keras_lstm_while",
                    "sm_keras_two_heads", "sm_mlperf_tiny_kws", "sm_tf2_regression_train",
                    "tf2onnx_lstm_unrolled", "utensor_mnist_mlp"),
    [](const auto& info) { return info.param; });

}  // namespace
}  // namespace headrace
