#pragma once

#include <headrace/session.h>

#include "ops/runtime/resources.h"

namespace headrace {

/// `Session::save`, for the session that has these resources.
void save_with_state(const SavedModel& model, const std::shared_ptr<ResourceManager>& resources,
                     const std::filesystem::path& path);

/// The key of a variable that the session has given another value than its module does, if any.
std::optional<std::string> changed_variable(const Session& session);

}  // namespace headrace
