#pragma once

#include <set>

#include <headrace/tensor.h>

#include "formats/files/pending_files.h"

namespace headrace::cli {

/// The `.npy` files of one run, which appear together and take the place of an earlier run's.
class OutputFolder {
 public:
  explicit OutputFolder(std::filesystem::path path);

  /// The files in a folder that have the names which a run gives its results.
  static std::vector<std::filesystem::path> results_in(const std::filesystem::path& folder);

  void add_output(std::size_t index, const Tensor& tensor);
  void add_component(std::int64_t element, std::size_t component, const Tensor& tensor);
  void publish();

 private:
  void add(const std::string& name, const Tensor& tensor);

  std::filesystem::path path_;
  std::set<std::filesystem::path> outdated_;
  PendingFiles files_;
};

}  // namespace headrace::cli
