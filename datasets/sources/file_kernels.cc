#include <filesystem>

#include <fnmatch.h>

#include "core/fail.h"
#include "core/process/read_watch.h"
#include "datasets/kernels.h"
#include "datasets/sources/file_source.h"

namespace headrace {
namespace {

void check_whole_file_size(std::uintmax_t bytes) {
  if (bytes <= kMostRecordBytes) return;
  fail(ErrorCode::kResourceExhausted, "the file is larger than the limit of {} MiB",
       kMostRecordBytes >> 20);
}

void read_whole_file(KernelContext& context) {
  const auto& name = context.input(0).item<std::string>();
  check_file_name(name);
  std::string& contents =
      context.allocate_output(0, DType::kString, {}).mutable_values<std::string>()[0];
  try {
    FileReader file(name, Compression::kNone, context.cancellation());
    std::error_code has_no_size;
    if (const std::uintmax_t size = std::filesystem::file_size(name, has_no_size); !has_no_size) {
      check_whole_file_size(size);
      contents.reserve(size);
    }
    for (; file.read_more(); file.consume(file.window().size())) {
      check_whole_file_size(contents.size() + file.window().size());
      contents += file.window();
    }
  } catch (...) {
    rethrow_in(name);
  }
}

/// Unlike the shell's, TensorFlow's wildcards match names that start with a dot.
std::vector<std::filesystem::path> paths_matching(const std::string& pattern,
                                                  Cancellation& cancellation) {
  namespace fs = std::filesystem;
  constexpr const char* kWildcards = "*?[\\";
  std::error_code error;  // what cannot be listed has no matches
  check_file_name(pattern);
  if (pattern.find("://") != std::string::npos)
    fail(ErrorCode::kUnimplemented, "{}: only local files can be listed, not URLs", pattern);
  if (pattern.find_first_of(kWildcards) == std::string::npos)
    return fs::exists(pattern, error) ? std::vector<fs::path>{pattern} : std::vector<fs::path>();
  // TensorFlow puts "./" before a pattern that names no folder ahead of its wildcards.
  const bool names_folder = pattern.find('/') < pattern.find_first_of(kWildcards);
  std::vector<fs::path> paths = {names_folder ? "" : "."};
  for (const fs::path& part : fs::path(pattern)) {
    if (part.empty()) continue;
    std::vector<fs::path> longer;
    for (const fs::path& path : paths) {
      if (part.native().find_first_of(kWildcards) == std::string::npos) {
        if (fs::exists(path / part, error)) longer.push_back(path / part);
        continue;
      }
      for (fs::directory_iterator entry(path, error), end; entry != end; entry.increment(error)) {
        cancellation.check(1000);
        if (fnmatch(part.c_str(), entry->path().filename().c_str(), 0) == 0)
          longer.push_back(entry->path());
      }
    }
    paths = std::move(longer);
  }
  return paths;
}

void match_files(KernelContext& context) {
  const Tensor& patterns = context.input(0);
  if (patterns.rank() > 1)
    reject("patterns must be a scalar or a vector, not {}", to_string(patterns.shape()));
  std::vector<std::string> names;
  for (const std::string& pattern : patterns.values<std::string>()) {
    const auto paths = paths_matching(pattern, context.cancellation());
    std::ranges::for_each(paths, note_read);
    names.insert(names.end(), paths.begin(), paths.end());
  }
  std::ranges::sort(names);
  context.set_output(0, Tensor::of(names));
}

}  // namespace

void add_file_kernels(Device& device) {
  device.add_simple("ReadFile", read_whole_file);
  device.add_simple("MatchingFiles", match_files);
}

}  // namespace headrace
