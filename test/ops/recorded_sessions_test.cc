#include <fstream>

#include <nlohmann/json.hpp>

#include "core/dispatch.h"
#include "test/support/helpers.h"

// Stateful ops, against what TensorFlow gave in each run of a session.
namespace headrace {
namespace {

void expect_within_ulps(const Tensor& got, const Tensor& wanted, double ulps) {
  if (ulps == 0) {
    EXPECT_TRUE(is_exactly(got, wanted));
    return;
  }
  ASSERT_EQ(Type::of(got), Type::of(wanted));
  const std::map<DType, double> last_place_of_one = {{DType::kFloat16, 0x1p-10},
                                                     {DType::kBFloat16, 0x1p-7},
                                                     {DType::kFloat32, 0x1p-23},
                                                     {DType::kComplex64, 0x1p-23},
                                                     {DType::kFloat64, 0x1p-52}};
  const Tensor wide_got = cast(got, DType::kComplex128);
  const Tensor wide_wanted = cast(wanted, DType::kComplex128);
  for (std::int64_t i = 0; i < got.size(); ++i) {
    const auto a = wide_got.values<std::complex<double>>()[i];
    const auto b = wide_wanted.values<std::complex<double>>()[i];
    EXPECT_LE(std::abs(a - b),
              ulps * last_place_of_one.at(got.dtype()) * std::max(1.0, std::abs(b)))
        << "element " << i << ": " << a << ", not " << b;
  }
}

void replay_session(const nlohmann::json& recorded, const SessionOptions& options) {
  const std::map<std::string, ErrorCode> codes = {
      {"invalid argument", ErrorCode::kInvalidArgument},
      {"failed precondition", ErrorCode::kFailedPrecondition},
      {"not found", ErrorCode::kNotFound},
      {"out of range", ErrorCode::kOutOfRange},
      {"cancelled", ErrorCode::kCancelled}};
  const Session session(parse(recorded["graph"]), options);
  for (const nlohmann::json& row : recorded["runs"]) {
    SCOPED_TRACE(row.dump());
    const auto fetches = row["fetches"].get<std::vector<std::string>>();
    const auto run = [&] {
      return session.run(fetches, {}, row["targets"].get<std::vector<std::string>>());
    };
    if (row.contains("error")) {
      EXPECT_THAT(error_of(run, codes.at(row["error"])), HasSubstr("node '"));
      continue;
    }
    const std::vector<Tensor> outputs = run();
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      expect_within_ulps(outputs[i], tensor(row["outputs"][i]), recorded["ulps"]);
      EXPECT_TRUE(session.module().graph.value(fetches[i]).type().admits(outputs[i]));
    }
  }
}

void replay_sessions(const std::string& name) {
  std::ifstream file(source_path("test/ops/sessions/" + name + ".jsonl"));
  int count = 0;
  for (std::string line; std::getline(file, line); ++count) {
    const auto recorded = nlohmann::json::parse(line);
    SCOPED_TRACE(recorded["graph"].get<std::string>());
    EXPECT_NO_THROW(
        replay_session(recorded, {.passes = "none", .inter_op_threads = 1, .intra_op_threads = 1}));
    EXPECT_NO_THROW(replay_session(
        recorded, {.passes = "default", .inter_op_threads = 3, .intra_op_threads = 3}));
  }
  EXPECT_GT(count, 0);
}

TEST(RecordedSessions, UpdateVariablesAsTensorFlowDoes) { replay_sessions("variables"); }
TEST(RecordedSessions, DrawTensorFlowsRandomNumbers) { replay_sessions("random_ops"); }
TEST(RecordedSessions, UseQueuesAsTensorFlowDoes) { replay_sessions("queues"); }
TEST(RecordedSessions, UseTablesAsTensorFlowDoes) { replay_sessions("tables"); }

}  // namespace
}  // namespace headrace
