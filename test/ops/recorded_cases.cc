#include "test/ops/recorded_cases.h"

#include <fstream>
#include <set>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "core/dispatch.h"
#include "test/support/helpers.h"

namespace headrace {
namespace {

double last_place_of_one(DType dtype) {
  if (dtype == DType::kFloat16) return 0x1p-10;
  if (dtype == DType::kBFloat16) return 0x1p-7;
  return dtype == DType::kFloat32 || dtype == DType::kComplex64 ? 0x1p-23 : 0x1p-52;
}

void expect_close(const Tensor& got, const Tensor& wanted, double ulps) {
  if (ulps == 0 || !contains(kFloats | kHalves | kComplexes, wanted.dtype())) {
    EXPECT_TRUE(is_exactly(got, wanted));
    return;
  }
  ASSERT_EQ(Type::of(got), Type::of(wanted));
  const Tensor wide_got = cast(got, DType::kComplex128);
  const Tensor wide_wanted = cast(wanted, DType::kComplex128);
  for (std::int64_t i = 0; i < got.size(); ++i) {
    const auto a = wide_got.values<std::complex<double>>()[i];
    const auto b = wide_wanted.values<std::complex<double>>()[i];
    const bool is_near =
        std::isfinite(std::abs(b)) &&
        std::abs(a - b) <= ulps * last_place_of_one(got.dtype()) * std::max(1.0, std::abs(b));
    EXPECT_TRUE(a == b || is_near || (a != a && b != b))
        << "element " << i << ": " << a << ", not " << b;
  }
}

}  // namespace

RecordedCase::RecordedCase(const std::string& line, bool feeds_inputs)
    : line(line), feeds_inputs(feeds_inputs) {
  const auto row = nlohmann::json::parse(line);
  fails = row.contains("fails");
  std::vector<std::string> names;
  for (const std::string input : row["inputs"]) {
    const std::string& name = names.emplace_back(fmt::format("in{}", names.size()));
    if (feeds_inputs) {
      feeds[name] = tensor(input);
      graph += fmt::format("{} = Placeholder() dtype={}\n", name, to_string(feeds[name].dtype()));
    } else {
      graph += fmt::format("{} = Const() value={}\n", name, input);
    }
  }
  graph += fmt::format("op = {}({}) {}", row["op"].get<std::string>(), fmt::join(names, ", "),
                       row["attrs"].get<std::string>());
}

void RecordedCase::check(const SessionOptions& options) const {
  const auto row = nlohmann::json::parse(line);
  if (fails) {
    EXPECT_THAT(error_of([&] { Session(parse(graph), options).run({"op"}, feeds); },
                         ErrorCode::kInvalidArgument),
                HasSubstr("node 'op'"));
    return;
  }
  const Session session(parse(graph), options);
  for (std::size_t port = 0; port < row["outputs"].size(); ++port) {
    const std::string name = fmt::format("op:{}", port);
    const Tensor wanted = tensor(row["outputs"][port]);
    expect_close(session.run({name}, feeds)[0], wanted, row["ulps"]);
    const Type inferred = session.module().graph.value(name).type();
    // A comparison that tolerates any shapes has its shape left open too.
    const bool is_open = feeds_inputs || row.contains("open_shape") ||
                         row["attrs"] == "incompatible_shape_error=false";
    EXPECT_TRUE(is_open ? inferred.admits(wanted) : inferred == Type::of(wanted))
        << to_string(inferred);
  }
}

std::vector<std::string> recorded_lines() {
  std::vector<std::string> lines;
  const std::filesystem::directory_iterator folder(source_path("test/ops/cases"));
  for (const std::filesystem::path& path : std::set<std::filesystem::path>(folder, {})) {
    if (path.extension() != ".jsonl") continue;
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) lines.push_back(line);
  }
  EXPECT_FALSE(lines.empty());
  return lines;
}

void expect_recorded_results(const SessionOptions& options, bool feeds_inputs) {
  for (const std::string& line : recorded_lines()) {
    SCOPED_TRACE(line);
    EXPECT_NO_THROW(RecordedCase(line, feeds_inputs).check(options));
  }
}

}  // namespace headrace
