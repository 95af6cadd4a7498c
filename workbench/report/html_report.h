#pragma once

#include <filesystem>

#include "workbench/measure/measure.h"

// Self-contained pages, which make no request.
namespace headrace::workbench {

/// Fails before anything is measured, unless the page's folder exists. The path may be empty.
void check_page_folder(const std::filesystem::path& page);

std::string compare_page(const Json& report, const Subject& subject, const CompareOptions& options);
std::string sweep_page(const Json& report, const SweepOptions& options);
/// The viewer alone, filling its window.
std::string graph_page(const Module& module);

}  // namespace headrace::workbench
