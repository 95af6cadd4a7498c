#pragma once

#include "workbench/subject.h"

namespace headrace::workbench {

/// A pipeline whose functions often fail on some elements, with the stages and ops that the
/// pipeline passes rewrite. What it does, effects included, does not depend on timing.
Subject random_pipeline(unsigned seed);

}  // namespace headrace::workbench
