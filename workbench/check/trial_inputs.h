#pragma once

#include "workbench/subject.h"

namespace headrace::workbench {

struct Inputs {
  std::string label;
  Feeds feeds;
  bool is_ordinary;
};

/// What `check` feeds, starting with the subject's own feeds. `given` are those that the user
/// chose.
std::vector<Inputs> inputs_to_try(const Subject& subject, const Feeds& given);

}  // namespace headrace::workbench
