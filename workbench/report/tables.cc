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
                     report["baseline"]["passes"].get<std::string>(),
                     report["verdict"].get<std::string>(), gain_text(report));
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
    table.push_back({row["pass"], row["rewrites"].dump(), gain_text(row), row["verdict"]});
  return table;
}

std::string sweep_headline(const Json& report) {
  const Json& best = report["best"];
  return fmt::format("Best: --threads {} --intra-threads {} --clients {}, on {} cores. {}",
                     best["threads"].dump(), best["intra_threads"].dump(), best["clients"].dump(),
                     report["cores"].dump(),
                     report["ok"] ? "Results are equal across the grid."
                                  : "RESULTS DIFFER: " + report["difference"].get<std::string>());
}

Table sweep_table(const Json& report) {
  Table table = {{"threads", "intra", "clients", "used", "median", "p99",
                  report["unit"].get<std::string>() + "s/s", "waiting", "bound"}};
  for (const Json& row : report["rows"]) {
    table.push_back({row["threads"].dump(), row["intra_threads"].dump(), row["clients"].dump(),
                     row["threads_used"].dump(), duration_text(row["median_seconds"]),
                     duration_text(row["p99_seconds"]), rate_text(row["throughput"]),
                     duration_text(row["waiting_seconds"]),
                     row["bound_seconds"] > 0 ? duration_text(row["bound_seconds"]) : "-"});
  }
  return table;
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
