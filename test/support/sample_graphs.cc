#include "test/support/sample_graphs.h"

#include <fstream>
#include <set>

#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "test/ops/recorded_cases.h"
#include "test/support/helpers.h"
#include "test/support/random_graphs.h"
#include "workbench/random/random_pipeline.h"

namespace headrace {
namespace {

constexpr const char* kSampleHeader = "headrace 1\n";

std::set<std::filesystem::path> sorted_files(const std::string& folder, const char* extension) {
  std::set<std::filesystem::path> paths;
  for (const auto& entry : std::filesystem::directory_iterator(source_path(folder))) {
    if (entry.path().extension() == extension) paths.insert(entry.path());
  }
  return paths;
}

}  // namespace

std::vector<std::string> sample_op_graphs() {
  std::vector<std::string> graphs = recorded_lines();
  for (std::string& line : graphs) line = kSampleHeader + RecordedCase(line, false).graph;
  return graphs;
}

std::vector<std::string> sample_program_graphs() {
  std::vector<std::string> graphs;
  const auto add = [&](const Module& module) {
    graphs.push_back(serialize_module(module, GraphFormat::kHr));
  };
  for (const char* folder : {"test/data", "test/data/control_flow", "test/data/pipelines"}) {
    for (const auto& path : sorted_files(folder, ".pb")) succeeds([&] { add(load_module(path)); });
  }
  for (const auto& path : sorted_files("test/ops/sessions", ".jsonl")) {
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);)
      graphs.push_back(kSampleHeader + nlohmann::json::parse(line)["graph"].get<std::string>());
  }
  for (const auto& path : sorted_files("test/ops/samples", ".hr")) {
    constexpr int kWeight = 10;  // nothing else has these ops
    graphs.insert(graphs.end(), kWeight, serialize_module(load_module(path), GraphFormat::kHr));
  }
  for (std::uint32_t seed = 0; seed < 40; ++seed) {
    const std::array steps = {seed * 7919, seed * 104'729 + 1, seed * 1'299'709 + 2};
    const GraphCase graph = random_graph(seed * 2'654'435'761U, steps);
    succeeds([&] { add(optimize(*graph.module, graph.signature())); });
    const workbench::Subject pipeline = workbench::random_pipeline(seed);
    succeeds([&] { add(optimize(pipeline.module, pipeline.signature())); });
  }
  constexpr std::size_t kLongest = 6000;
  std::erase_if(graphs, [](const std::string& text) { return text.size() > kLongest; });
  return graphs;
}

}  // namespace headrace
