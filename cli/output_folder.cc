#include "cli/output_folder.h"

#include <regex>

#include <headrace/formats.h>

namespace headrace::cli {

OutputFolder::OutputFolder(std::filesystem::path path) : path_(std::move(path)) {
  std::error_code error;
  create_directories(path_, error);
  if (error)
    fail(ErrorCode::kIo, "cannot create the folder {}: {}", path_.string(), error.message());
  // A run numbers its files from 0 without a gap, so `out2024.npy` alone is somebody else's.
  const auto outdate_series = [&](const std::string& prefix) {
    for (int number = 0;; ++number) {
      const std::filesystem::path file = path_ / fmt::format("{}{}.npy", prefix, number);
      if (!is_regular_file(file, error)) return number > 0;
      outdated_.insert(file);
    }
  };
  outdate_series("out");
  for (int element = 0; outdate_series(fmt::format("element{}_", element));) ++element;
}

std::vector<std::filesystem::path> OutputFolder::results_in(const std::filesystem::path& folder) {
  const std::regex result_name(R"((out|element\d+_)\d+\.npy)");
  std::vector<std::filesystem::path> results;
  std::error_code ignored;
  // A folder that does not exist yet can lead back to one that does, as "old/new/.." does.
  const std::filesystem::path real = folder.empty() ? folder : weakly_canonical(folder, ignored);
  for (const auto& entry : std::filesystem::directory_iterator(real, ignored)) {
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
