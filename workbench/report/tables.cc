#include "workbench/report/tables.h"

namespace headrace::workbench {
namespace {

std::string gain_text(const Json& gain) {
  return fmt::format("{:.2f}x (99% interval {:.2f} to {:.2f})", gain["speedup"].get<double>(),
                     gain["interval"][0].get<double>(), gain["interval"][1].get<double>());
}

std::string rate_text(double rate) { return fmt::format("{:.{}f}", rate, rate < 100 ? 1 : 0); }

std::string bytes_text(double bytes) {
  if (bytes < 1e4) return fmt::format("{:.0f} B", bytes);
  return bytes < 1e7 ? fmt::format("{:.0f} kB", bytes / 1e3)
                     : fmt::format("{:.0f} MB", bytes / 1e6);
}

std::string percent_text(double share) { return fmt::format("{:.1f}%", 100 * share); }

std::string setting_text(const Json& row) {
  return fmt::format("--threads {} --intra-threads {} --clients {}", row["threads"].dump(),
                     row["intra_threads"].dump(), row["clients"].dump());
}

std::string verdict_text(const Json& gain) {
  const std::string verdict = gain["verdict"];
  return gain["noisy"] ? verdict + " (noisy)" : verdict;
}

/// The scope that all the names are in, with its last slash.
std::string common_scope(const std::vector<std::string>& names) {
  if (names.size() < 2) return "";
  const auto [first, last] = std::ranges::minmax(names);
  const std::string common(first.begin(), std::ranges::mismatch(first, last).in1);
  return common.substr(0, common.rfind('/') + 1);
}

}  // namespace

std::string json_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string duration_text(double seconds) {
  for (const auto& [unit, scale] : {std::pair("s", 1.0), {"ms", 1e3}, {"us", 1e6}}) {
    if (seconds * scale >= 0.9995) return fmt::format("{:.3g} {}", seconds * scale, unit);
  }
  return fmt::format("{:.0f} ns", seconds * 1e9);
}

std::string compare_headline(const Json& report) {
  return fmt::format("{} against {}: {}, {}", report["candidate"]["passes"].get<std::string>(),
                     report["baseline"]["passes"].get<std::string>(), verdict_text(report),
                     gain_text(report));
}

Table compare_table(const Json& report) {
  const std::string unit = report["unit"];
  Table table = {{"passes", "per " + unit, unit + "s/s", "optimize", "compile", "peak memory"}};
  for (const Json& side : {report["baseline"], report["candidate"]}) {
    table.push_back({side["passes"], duration_text(side["median_seconds"]),
                     rate_text(side[unit + "s_per_second"]),
                     duration_text(side["optimize_seconds"]),
                     duration_text(side["compile_seconds"]), bytes_text(side["peak_bytes"])});
  }
  return table;
}

Table ablation_table(const Json& report) {
  Table table = {{"pass", "rewrites", "gain over leaving it out", "verdict"}};
  for (const Json& row : report["ablation"])
    table.push_back({row["pass"], row["rewrites"].dump(), gain_text(row), verdict_text(row)});
  return table;
}

std::string sweep_headline(const Json& report) {
  const std::string setting = setting_text(report["best"]);
  const std::string choice =
      report["best_is_clear"]
          ? "Best: " + setting
          : fmt::format("No setting is clearly best: {} tie. Of those, {} has the fewest threads",
                        report["ties"].size() + 1, setting);
  return fmt::format("{}, on {} cores. {}", choice, report["cores"].dump(),
                     report["ok"] ? "Results are equal across the grid."
                                  : "RESULTS DIFFER: " + report["difference"].get<std::string>());
}

Table sweep_table(const Json& report) {
  Table table = {{"threads", "intra", "clients", "used", "median", "p99",
                  report["unit"].get<std::string>() + "s/s", "99% interval", "waiting", "bound"}};
  for (const Json& row : report["rows"]) {
    table.push_back({row["threads"].dump(), row["intra_threads"].dump(), row["clients"].dump(),
                     row["threads_used"].dump(), duration_text(row["median_seconds"]),
                     duration_text(row["p99_seconds"]), rate_text(row["throughput"]),
                     rate_text(row["interval"][0]) + " to " + rate_text(row["interval"][1]),
                     duration_text(row["waiting_seconds"]),
                     row["bound_seconds"] > 0 ? duration_text(row["bound_seconds"]) : "-"});
  }
  return table;
}

Table profile_table(const std::string& heading, const Json& rows) {
  constexpr std::size_t kShownRows = 20;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < std::min(rows.size(), kShownRows); ++i)
    names.push_back(rows[i]["name"]);
  const std::string scope = common_scope(names);
  Table table = {{heading, "calls", "time", "share", "of peak", "bound by"}};
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Json& row = rows[i];
    const bool has_peak = !row["peak_share"].is_null();
    const std::string name = scope.empty() ? names[i] : ".../" + names[i].substr(scope.size());
    table.push_back({name.empty() ? "(none)" : name, row["calls"].dump(),
                     duration_text(row["seconds"]), percent_text(row["share"]),
                     has_peak ? fmt::format("{:.0f}%", 100 * row["peak_share"].get<double>()) : "-",
                     has_peak ? row["bound"].get<std::string>() : "-"});
  }
  return table;
}

Table stage_table(const Json& stages) {
  Table table = {{"stage", "op", "elements", "time", "share"}};
  for (const Json& stage : stages) {
    table.push_back({stage["name"], stage["op"], stage["elements"].dump(),
                     duration_text(stage["seconds"]), percent_text(stage["share"])});
  }
  return table;
}

std::string profile_headline(const Json& profile) {
  const std::string time = duration_text(profile["run_seconds"]);
  std::string runs =
      profile["warm"]
          ? fmt::format("A warm run takes {} while traced (the median of {}).", time,
                        profile["runs"].dump())
          : fmt::format("This is the first run, of {}, which could not safely be repeated.", time);
  if (profile["peak_flops"].is_null()) return runs;
  return fmt::format(
      "{}\nThe peaks here are {:.0f} GFLOP/s and {:.1f} GB/s from memory. Over 100% means that "
      "data "
      "came from a cache,\nor that a kernel needs less arithmetic than the plain method.",
      runs, profile["peak_flops"].get<double>() / 1e9,
      profile["peak_bytes_per_second"].get<double>() / 1e9);
}

std::string noise_remedy(double precision, double seconds_needed) {
  // Sampling stops at fixed counts, each half as large again as the last.
  return fmt::format(
      "To reach {:g}%, stop other work on the machine, or allow about --seconds {:.0f}.",
      100 * precision, std::ceil(1.5 * seconds_needed));
}

std::string inputs_text(const Json& report) {
  std::string text;
  for (const auto& input : report["inputs"].items()) {
    text += fmt::format("{} {} {}", text.empty() ? "Inputs:" : ",", input.key(),
                        input.value().get<std::string>());
  }
  return text;
}

}  // namespace headrace::workbench
