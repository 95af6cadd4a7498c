#include "cli/output_folder.h"

#include <regex>

#include <headrace/formats.h>

namespace headrace::cli {

OutputFolder::OutputFolder(std::filesystem::path path) : path_(std::move(path)) {
  std::error_code error;
  create_directories(path_, error);
  if (error)
    fail(ErrorCode::kIo, "cannot create the folder {}: {}", path_.string(), error.message());
  std::ranges::move(results_in(path_), std::inserter(outdated_, outdated_.end()));
}

std::vector<std::filesystem::path> OutputFolder::results_in(const std::filesystem::path& folder) {
  const std::regex result_name(R"((out|element(0|[1-9]\d*)_)(0|[1-9]\d*)\.npy)");
  std::vector<std::filesystem::path> results;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    if (entry.is_regular_file(ignored) &&
        std::regex_match(entry.path().filename().string(), result_name))
      results.push_back(entry.path());
  }
  return results;
}

void OutputFolder::add_output(std::size_t index, const Tensor& tensor) {
  add(fmt::format("out{}.npy", index), tensor);
}

void OutputFolder::add_component(std::int64_t element, std::size_t component,
                                 const Tensor& tensor) {
  add(fmt::format("element{}_{}.npy", element, component), tensor);
}

void OutputFolder::add(const std::string& name, const Tensor& tensor) {
  files_.add(path_ / name, serialize_npy(tensor));
  outdated_.erase(path_ / name);
}

void OutputFolder::publish() { files_.publish({outdated_.begin(), outdated_.end()}); }

}  // namespace headrace::cli
