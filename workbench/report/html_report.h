#pragma once

#include "workbench/measure/measure.h"

// Self-contained pages, with no scripts.
namespace headrace::workbench {

std::string compare_page(const Json& report, const Subject& subject, const CompareOptions& options);
std::string sweep_page(const Json& report, const SweepOptions& options);

}  // namespace headrace::workbench
