#include "formats/saved_model/export/target_folder.h"

#include "formats/codecs.h"
#include "formats/files/file_errors.h"
#include "formats/files/pending_folder.h"
#include "formats/saved_model/source.h"

namespace headrace {
namespace {

/// The first file in the folder whose name `accepts` does not take, or else an empty path.
std::filesystem::path first_other_file(const std::filesystem::path& folder,
                                       bool (*accepts)(const std::string&)) {
  std::error_code error;
  if (!is_directory(folder, error)) return {};
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    if (!accepts(entry.path().filename())) return entry.path();
  }
  if (error) fail_to("read", error);
  return {};
}

bool is_saved_model_part(const std::string& name) {
  constexpr std::array kParts = {"saved_model.pb",
                                 "saved_model.pbtxt",
                                 "fingerprint.pb",
                                 "keras_metadata.pb",
                                 "tfhub_module.pb",
                                 "variables",
                                 "assets",
                                 "assets.extra",
                                 "debug"};
  return std::ranges::count(kParts, name) > 0;
}

bool is_checkpoint_part(const std::string& name) {
  return name == "variables.index" || name.starts_with("variables.data-") || name == "checkpoint";
}

void check_replaceable(const std::filesystem::path& folder) {
  std::error_code ignored;
  if (!exists(folder, ignored)) return;
  if (!is_directory(folder, ignored)) reject("it is not a folder, and writing would destroy it");
  if (equivalent(folder, ".", ignored))
    reject("it is the working directory, which cannot be replaced; name a folder in it");
  if (std::filesystem::is_empty(folder, ignored)) return;
  if (!is_saved_model(folder))
    reject("the folder is neither empty nor a SavedModel, and writing would destroy what it holds");
  std::filesystem::path other = first_other_file(folder, is_saved_model_part);
  if (other.empty()) other = first_other_file(folder / "variables", is_checkpoint_part);
  if (!other.empty())
    reject("writing would destroy {}, which is no part of the SavedModel there", other.string());
}

bool lies_within(std::filesystem::path path, const std::filesystem::path& folder) {
  for (std::error_code ignored; path.has_filename(); path = path.parent_path()) {
    if (equivalent(path, folder, ignored)) return true;
  }
  return false;
}

}  // namespace

bool names_folder(const std::filesystem::path& path) {
  std::error_code ignored;
  return !path.has_extension() || (!format_of(path) && is_directory(path, ignored));
}

void check_saved_model_target(const SavedModel& model, const std::filesystem::path& folder,
                              bool may_be_source) {
  const std::filesystem::path place = PendingFolder::place_of(folder);
  if (model.source) {
    const std::filesystem::path& source = model.source->folder;
    std::error_code ignored;
    const bool is_source = equivalent(place, source, ignored);
    const bool holds_source = lies_within(weakly_canonical(source, ignored), place);
    const auto is_in = [&](const char* part) { return lies_within(place, source / part); };
    if (is_source ? !may_be_source
                  : holds_source || is_in("variables") || is_in("assets") || is_in("assets.extra"))
      reject("writing it would destroy the SavedModel {}; choose another folder", source.string());
  }
  check_replaceable(place);
}

}  // namespace headrace
