#include "test/cuda/device/op_trial.h"

#include <headrace/builder.h>
#include <headrace/ops.h>

namespace headrace {
namespace {

/// The op twice over, so that there are two streams, and enough launches to capture.
struct TwinOps {
  TwinOps(const OpTrial& trial, const std::string& device) {
    Module module(op_registry());
    Builder builder(module);
    Signature signature;
    std::vector<Expr> operands;
    for (int i = 0; i < std::ssize(trial.inputs); ++i) {
      if (trial.constants.contains(i)) {
        operands.push_back(builder.op("Const", {}, {{"value", trial.inputs[i]}}));
        continue;
      }
      signature.feeds.push_back("in" + std::to_string(i));
      operands.push_back(builder.placeholder(signature.feeds.back(), trial.inputs[i].dtype()));
      feeds.push_back(trial.inputs[i]);
    }
    for (int twin = 0; twin < 2; ++twin) {
      builder.op(trial.op, operands, trial.attrs);
      const Node& node = *module.graph.nodes().back();
      for (std::size_t port = 0; port < node.outputs.size(); ++port)
        signature.fetches.push_back(node.name + ":" + std::to_string(port));
      if (device == "cuda") {
        EXPECT_EQ(gpu().obstacle(module, node), "");
      }
    }
    callable = Session(module, {.passes = "none", .device = device}).prepare(signature);
  }

  std::vector<Tensor> run() const { return (*callable)(feeds); }

  std::vector<Tensor> feeds;
  std::optional<Callable> callable;
};

}  // namespace

std::vector<Tensor> OpTrial::on_cpu() const {
  std::vector<Tensor> results = TwinOps(*this, "cpu").run();
  results.resize(results.size() / 2);
  return results;
}

std::vector<Tensor> OpTrial::on_gpu() const {
  const TwinOps twins(*this, "cuda");
  std::vector<Tensor> first;
  for (int run = 0; run < kRunsToReplay; ++run) {
    const std::vector<Tensor> results = twins.run();
    if (run == 0) first.assign(results.begin(), results.begin() + std::ssize(results) / 2);
    for (std::size_t i = 0; i < results.size(); ++i)
      EXPECT_EQ(results[i], first[i % first.size()]) << "run " << run << ", result " << i;
  }
  return first;
}

void OpTrial::expect_same_on_both() const {
  std::string description = op;
  for (const Tensor& input : inputs) description += " " + to_string(input, 4);
  SCOPED_TRACE(description);
  const std::vector<Tensor> wanted = on_cpu();
  const std::vector<Tensor> got = on_gpu();
  for (std::size_t i = 0; i < wanted.size(); ++i) EXPECT_TRUE(is_exactly(got[i], wanted[i]));
}

}  // namespace headrace
