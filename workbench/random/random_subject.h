#pragma once

#include "workbench/subject.h"

namespace headrace::workbench {

/// A small graph or pipeline for `check --random`, grown around what these passes look for.
Subject random_subject(unsigned seed, const std::vector<const Pass*>& passes);

}  // namespace headrace::workbench
