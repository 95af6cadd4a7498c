#include "formats/files/pending_files.h"

#include <set>

#include <sys/stat.h>
#include <unistd.h>

#include "core/process/read_watch.h"
#include "formats/files/file_errors.h"
#include "formats/files/file_writing.h"

namespace headrace {
namespace {

std::filesystem::path folder_of(const std::filesystem::path& file) {
  return file.has_parent_path() ? file.parent_path() : ".";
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

void PendingFiles::make_partial(Pending& file, const std::function<bool(const char*)>& create) {
  if (!signals_) signals_.emplace();
  file.partial = make_partial_in(folder_of(file.target), create);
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
    const auto link_to = [&](const char* name) { return link_unnamed(file.unnamed, name); };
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
