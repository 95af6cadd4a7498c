#pragma once

#include "workbench/measure/measure.h"

// Self-contained pages, which make no request.
namespace headrace::workbench {

std::string compare_page(const Json& report, const Subject& subject, const CompareOptions& options);
std::string sweep_page(const Json& report, const SweepOptions& options);
/// The viewer alone, filling its window.
std::string graph_page(const Module& module);

}  // namespace headrace::workbench
