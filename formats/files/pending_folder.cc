#include "formats/files/pending_folder.h"

#include <utility>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/process/interruption.h"
#include "formats/files/file_errors.h"
#include "formats/files/file_writing.h"

namespace headrace {
namespace {

void check_not_interrupted() {
  if (DeferredSignals::has_one()) fail(ErrorCode::kCancelled, "interrupted");
  Interruption::check();
}

std::filesystem::path make_partial_folder(const std::filesystem::path& parent) {
  constexpr mode_t kAnyoneMayEnter = 0777;  // less the umask
  return make_partial_in(parent,
                         [](const char* name) { return mkdir(name, kAnyoneMayEnter) == 0; });
}

void make_folders(const std::filesystem::path& path) {
  std::error_code error;
  create_directories(path, error);
  if (error) fail_to("write", error);
}

}  // namespace

std::filesystem::path PendingFolder::place_of(const std::filesystem::path& path) {
  const auto without_slash = [](const std::filesystem::path& folder) {
    return folder.has_filename() ? folder : folder.parent_path();
  };
  if (path.empty()) reject("the path is empty");
  std::error_code error;
  std::filesystem::path place = without_slash(absolute(path, error));
  // Twice, since "absent/../link" comes to a link only when its dots are gone.
  for (int round = 0; round < 2 && !error; ++round)
    place = without_slash(weakly_canonical(behind_links(place), error));
  if (error) fail_to("write", error);
  return place;
}

PendingFolder::PendingFolder(const std::filesystem::path& path) : target_(place_of(path)) {}

PendingFolder::~PendingFolder() {
  std::error_code ignored;
  if (!partial_.empty()) remove_all(partial_, ignored);
  for (const std::filesystem::path& parent : made_parents_) rmdir(parent.c_str());
}

void PendingFolder::make_parents() {
  std::error_code ignored;
  for (auto parent = target_.parent_path(); parent.has_filename() && !exists(parent, ignored);
       parent = parent.parent_path())
    made_parents_.push_back(parent);
  make_folders(target_.parent_path());
}

std::filesystem::path PendingFolder::staged(const std::filesystem::path& name) {
  if (partial_.empty()) partial_ = make_partial_folder(target_.parent_path());
  make_folders((partial_ / name).parent_path());
  return partial_ / name;
}

void PendingFolder::add(const std::filesystem::path& name,
                        std::span<const std::string_view> parts) {
  constexpr std::size_t kBytesBetweenChecks = std::size_t{16} << 20;
  make_parents();
  with_file(name, [&] {
    OpenFile file =
        unnamed_.size() < kMostOpenFiles ? open_unnamed(target_.parent_path()) : nullptr;
    const bool is_unnamed = file != nullptr;
    if (!is_unnamed) file.reset(std::fopen(staged(name).c_str(), "wxe"));
    if (!file) fail_to("write", last_error());
    for (const std::string_view part : parts) {
      for (std::size_t done = 0; done < part.size(); done += kBytesBetweenChecks) {
        check_not_interrupted();
        write_all(file, part.substr(done, kBytesBetweenChecks));
      }
    }
    check_synced(fsync(fileno(file.get())));
    if (!is_unnamed) return close_written(std::move(file));
    unnamed_.emplace_back(name, std::move(file));
  });
}

void PendingFolder::take_place_of_old() {
  // Either way, the old folder ends up as the partial one, and so is removed.
  if (renameat2(AT_FDCWD, partial_.c_str(), AT_FDCWD, target_.c_str(), RENAME_EXCHANGE) == 0)
    return;
  if (errno != EINVAL && errno != ENOSYS) fail_to("replace", last_error());
  // Not every file system can exchange two names.
  const std::filesystem::path aside = make_partial_folder(target_.parent_path());
  std::error_code error;
  std::error_code ignored;
  rename(target_, aside, error);
  if (error) {
    remove(aside, ignored);
    fail_to("replace", error);
  }
  rename(partial_, target_, error);
  if (error) {
    rename(aside, target_, ignored);
    fail_to("replace", error);
  }
  partial_ = aside;
}

void PendingFolder::publish() {
  check_not_interrupted();
  for (const auto& [name, file] : unnamed_) {
    if (!link_unnamed(file, staged(name).c_str())) fail_to("write", last_error());
  }
  std::error_code error;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(partial_, error)) {
    if (entry.is_directory(error)) sync_folder(entry.path(), fsync);
  }
  sync_folder(partial_, fsync);
  if (const std::filesystem::file_status old = status(target_, error); exists(old)) {
    if (access(target_.c_str(), W_OK) != 0) fail_to("replace", last_error());
    permissions(partial_, old.permissions(), error);
    take_place_of_old();
  } else {
    rename(partial_, target_, error);
    if (error) fail_to("write", error);
    partial_.clear();
  }
  sync_folder(target_.parent_path(), fsync);
  for (const std::filesystem::path& parent : std::exchange(made_parents_, {}))
    sync_folder(parent.parent_path(), fsync);
}

}  // namespace headrace
