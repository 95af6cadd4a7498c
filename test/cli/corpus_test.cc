#include <fstream>

#include <nlohmann/json.hpp>

#include "test/cli/program.h"
#include "test/support/helpers.h"

// Public graphs with TensorFlow's outputs, which are not kept in this repository. HEADRACE_CORPUS
// names a folder of cases, as docs/architecture.md describes.
namespace headrace {
namespace {

using CaseFile = nlohmann::ordered_json;

void expect_within(const Tensor& got, const Tensor& wanted, double rtol, double atol) {
  ASSERT_EQ(Type::of(got), Type::of(wanted));
  const Tensor a = cast(got, DType::kFloat64);
  const Tensor b = cast(wanted, DType::kFloat64);
  for (std::int64_t i = 0; i < a.size(); ++i) {
    ASSERT_NEAR(a.values<double>()[i], b.values<double>()[i],
                atol + rtol * std::abs(b.values<double>()[i]));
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
  for (const char* passes : {"none", "default"}) {
    const ScratchFolder out;
    std::vector<std::string> arguments = {"run",   path(spec["graph"]), "--passes", passes, "--out",
                                          out / ""};
    for (const auto& feed : spec["feeds"].items())
      arguments.insert(arguments.end(), {"--feed", feed.key() + "=" + path(feed.value())});
    for (const auto& fetch : spec["fetches"].items())
      arguments.insert(arguments.end(), {"--fetch", fetch.key()});
    const Outcome outcome = run_headrace(arguments);
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    int index = 0;
    for (const CaseFile& wanted : spec["fetches"]) {
      expect_within(load_npy(out / ("out" + std::to_string(index++) + ".npy")),
                    load_npy(path(wanted)), spec["rtol"], spec["atol"]);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Corpus,
                         testing::Values("bigdl_consts_text", "bigdl_mlp_gradients",
                                         "cppflow_tf2_frozen", "dl4j_lenet", "kws_dnn",
                                         "mlnet_cifar_frozen", "ngraph_axpy_text",
                                         "utensor_mnist_mlp"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace headrace
