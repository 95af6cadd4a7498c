#include <nlohmann/json.hpp>

#include "formats/files/files.h"
#include "test/cli/program.h"
#include "test/support/helpers.h"

namespace headrace {
namespace {

TEST(OpReference, IsUpToDate) {
  const ProgramRun outcome = run_headrace({"ops", "--markdown"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_TRUE(read_file(source_path("docs/reference/ops.md")) == outcome.out)
      << "docs/reference/ops.md is stale; run `make op-docs`";
}

TEST(OpReference, MarksTheOpsThatHaveCudaKernels) {
  const auto ops = nlohmann::json::parse(run_headrace({"ops", "--json"}).out);
  const auto has_cuda = [](const nlohmann::json& op) { return op["devices"].size() > 1; };
  if (std::none_of(ops.begin(), ops.end(), has_cuda)) GTEST_SKIP() << "CUDA was not built";
  const std::string page = run_headrace({"ops", "--markdown"}).out;
  for (const auto& op : ops) {
    const std::size_t start = page.find("\n| `" + op["name"].get<std::string>() + "` |");
    ASSERT_NE(start, std::string::npos) << op;
    const std::string row = page.substr(start, page.find('\n', start + 1) - start);
    EXPECT_EQ(row.ends_with("cuda |"), has_cuda(op)) << "see cli/op_reference.cc for" << row;
  }
}

}  // namespace
}  // namespace headrace
