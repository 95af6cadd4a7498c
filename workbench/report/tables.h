#pragma once

#include "workbench/subject.h"

// The measuring commands' reports in words, for the terminal and the HTML page alike.
namespace headrace::workbench {

/// The first row is the heading.
using Table = std::vector<std::vector<std::string>>;

/// On one line. Bytes that are no UTF-8 become U+FFFD.
std::string json_text(const Json& json);

/// "12.3 us".
std::string duration_text(double seconds);

std::string compare_headline(const Json& report);
Table compare_table(const Json& report);
Table ablation_table(const Json& report);
std::string sweep_headline(const Json& report);
Table sweep_table(const Json& report);
/// The slowest rows of a profile's "by_op", "by_node" or "by_layer".
Table profile_table(const std::string& heading, const Json& rows);
Table stage_table(const Json& stages);
/// Which run was profiled, and the peaks that it is held against.
std::string profile_headline(const Json& profile);
/// What to do about samples that were too noisy for `precision`.
std::string noise_remedy(double precision, double seconds_needed);
/// Empty if nothing was fed.
std::string inputs_text(const Json& report);

}  // namespace headrace::workbench
