#include "formats/files/pending_files.h"

#include <atomic>
#include <set>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/process/read_watch.h"
#include "formats/files/file_errors.h"

namespace headrace {
namespace {

/// Files past this many are closed, and synced all at once.
constexpr std::size_t kMostOpenFiles = 64;

std::filesystem::path folder_of(const std::filesystem::path& file) {
  return file.has_parent_path() ? file.parent_path() : ".";
}

std::string path_of_descriptor(int descriptor) {
  return fmt::format("/proc/self/fd/{}", descriptor);
}

/// Null where such a file cannot be made, or could not be given a name later.
OpenFile open_unnamed(const std::filesystem::path& folder) {
  constexpr mode_t kAnyoneMayWrite = 0666;  // less the umask
  const int descriptor = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kAnyoneMayWrite);
  if (descriptor < 0) return nullptr;
  const bool has_path = access(path_of_descriptor(descriptor).c_str(), F_OK) == 0;
  OpenFile file(has_path ? fdopen(descriptor, "w") : nullptr);
  if (!file) close(descriptor);
  return file;
}

void write_all(const OpenFile& file, std::string_view bytes) {
  if (!file || (!bytes.empty() && std::fwrite(&bytes.front(), bytes.size(), 1, file.get()) != 1) ||
      std::fflush(file.get()) != 0)
    fail_to("write", last_error());
}

/// On a network's file system, a full disk may show only now.
void close_written(OpenFile file) {
  if (std::fclose(file.release()) != 0) fail_to("write", last_error());
}

/// EINVAL is from a file system that has nothing to sync.
void check_synced(int status) {
  if (status != 0 && errno != EINVAL) fail_to("write", last_error());
}

/// A folder that may be written to but not read cannot be opened for this, and is passed over.
void sync_folder(const std::filesystem::path& folder, int (*sync)(int)) {
  const OpenFile opened(std::fopen(folder.c_str(), "re"));
  if (opened) with_file(folder, [&] { check_synced(sync(fileno(opened.get()))); });
}

}  // namespace

PendingFiles::~PendingFiles() {
  std::error_code ignored;
  for (const Pending& file : files_) remove(file.partial, ignored);
}

void PendingFiles::add(const std::filesystem::path& path, std::string_view bytes) {
  if (DeferredSignals::has_one()) fail(ErrorCode::kCancelled, "interrupted");
  with_file(path, [&] { prepare(path, bytes); });
}

template <class Create>
void PendingFiles::make_partial(Pending& file, const Create& create) {
  static std::atomic<unsigned> count = 0;
  if (!signals_) signals_.emplace();
  while (file.partial.empty()) {  // a process in another container may have the same number
    std::filesystem::path name =
        folder_of(file.target) / fmt::format(".headrace-{}-{}.partial", getpid(), count++);
    if (create(name.c_str())) {
      file.partial = std::move(name);
    } else if (errno != EEXIST) {
      fail_to("write", last_error());
    }
  }
}

void PendingFiles::prepare(const std::filesystem::path& path, std::string_view bytes) {
  if (end_watch_for_reads(path)) reject("writing it would destroy a file that the graph reads");
  std::error_code ignored;
  const std::filesystem::file_status old = status(path, ignored);
  // A rename would replace a pipe or a device, and not write to it.
  if (exists(old) && !is_regular_file(old)) {
    OpenFile stream(std::fopen(path.c_str(), "we"));
    write_all(stream, bytes);
    return close_written(std::move(stream));
  }

  const bool is_among_few = files_.size() < kMostOpenFiles;
  Pending& pending = files_.emplace_back(Pending{behind_links(path)});
  try {
    OpenFile file = is_among_few ? open_unnamed(folder_of(pending.target)) : nullptr;
    if (!file) {
      make_partial(pending, [&](const char* name) {
        file.reset(std::fopen(name, "wxe"));
        return file != nullptr;
      });
    }
    const int descriptor = fileno(file.get());
    if (exists(old))
      fchmod(descriptor, static_cast<mode_t>(old.permissions() & std::filesystem::perms::all));
    write_all(file, bytes);
    if (is_among_few) check_synced(fsync(descriptor));
    if (pending.partial.empty()) pending.unnamed.swap(file);
    if (file) close_written(std::move(file));
  } catch (...) {
    remove(pending.partial, ignored);
    files_.pop_back();
    throw;
  }
}

void PendingFiles::give_name(Pending& file) {
  if (file.unnamed) {
    const std::string source = path_of_descriptor(fileno(file.unnamed.get()));
    const auto link_to = [&](const char* name) {
      return linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
    };
    if (link_to(file.target.c_str())) return;
    make_partial(file, link_to);  // only a rename can replace a file
  }
  std::error_code error;
  rename(file.partial, file.target, error);
  if (error) fail_to("write", error);
}

void PendingFiles::publish(const std::vector<std::filesystem::path>& outdated) {
  std::set<std::filesystem::path> folders;
  for (const Pending& file : files_) folders.insert(folder_of(file.target));
  if (files_.size() > kMostOpenFiles) {
    for (const std::filesystem::path& folder : folders) sync_folder(folder, syncfs);
  }
  if (!signals_) signals_.emplace();
  for (const std::filesystem::path& path : outdated) {
    std::error_code error;
    remove(path, error);
    if (error) with_file(path, [&] { fail_to("remove", error); });
    folders.insert(folder_of(path));
  }
  for (; !files_.empty(); files_.pop_front())
    with_file(files_.front().target, [&] { give_name(files_.front()); });
  for (const std::filesystem::path& folder : folders) sync_folder(folder, fsync);
  signals_.reset();
}

void write_files(const std::vector<FileContent>& files) {
  PendingFiles pending;
  for (const FileContent& file : files) pending.add(file.path, file.bytes);
  pending.publish();
}

}  // namespace headrace
