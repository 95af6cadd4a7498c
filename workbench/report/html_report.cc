#include "workbench/report/html_report.h"

#include "workbench/report/page/changes_section.h"
#include "workbench/report/page/page.h"
#include "workbench/report/page/page_data.h"
#include "workbench/report/svg.h"
#include "workbench/report/tables.h"

namespace headrace::workbench {
namespace {

std::string heading_html(const std::string& headline, const Json& report) {
  const Json advice = report.value("advice", Json());
  return fmt::format(
      "<h1>{}</h1>{}<p>{}</p>\n", escape_html(headline),
      advice.is_null() ? "" : "<p>" + escape_html(advice.get<std::string>()) + "</p>",
      escape_html(inputs_text(report)));
}

std::string table_html(const Table& table) {
  std::string html = "<table>";
  for (const auto& row : table) {
    html += "<tr>";
    for (const std::string& cell : row)
      html += fmt::format("<{0}>{1}</{0}>", &row == table.data() ? "th" : "td", escape_html(cell));
    html += "</tr>";
  }
  return html + "</table>\n";
}

Gain gain_of(const std::string& label, const Json& gain) {
  return {label, gain["speedup"], gain["interval"][0], gain["interval"][1]};
}

}  // namespace

std::string compare_page(const Json& report, const Subject& subject,
                         const CompareOptions& options) {
  std::vector<Gain> gains = {gain_of("all passes", report)};
  for (const Json& row : report.value("ablation", Json::array()))
    gains.push_back(gain_of(row["pass"], row));
  const PageSection changes = changes_section(subject, options);
  return html_page(
      "Headrace: compare",
      heading_html(compare_headline(report), report) + table_html(compare_table(report)) +
          "<h2>Gains, with 99% intervals</h2>" +
          (gains.size() > 1 ? "<p>A pass's gain is over the same pipeline without it.</p>" : "") +
          gains_svg(gains) + changes.html,
      changes.data);
}

std::string sweep_page(const Json& report, const SweepOptions& options) {
  const auto chart = [&](const char* key, double scale, const std::string& quantity) {
    std::vector<Curve> curves;
    auto row = report["rows"].begin();
    for (const int clients : options.clients) {
      for (const int intra : options.intra_threads) {
        Curve& curve =
            curves.emplace_back(Curve{fmt::format("clients {}, intra {}", clients,
                                                  intra == 0 ? "auto" : std::to_string(intra)),
                                      {}});
        for (std::size_t i = 0; i < options.threads.size(); ++i, ++row)
          curve.points.emplace_back((*row)["threads"], scale * (*row)[key].get<double>());
        std::ranges::sort(curve.points);
      }
    }
    return curves_svg(curves, quantity);
  };
  return html_page("Headrace: sweep",
                   heading_html(sweep_headline(report), report) + table_html(sweep_table(report)) +
                       "<h2>Throughput</h2>" +
                       chart("throughput", 1, report["unit"].get<std::string>() + "s per second") +
                       "<h2>Median latency</h2>" + chart("median_seconds", 1e6, "microseconds"));
}

std::string graph_page(const Module& module) {
  return html_page("Headrace: graph", R"(<div class="viewer alone"></div>)",
                   {{"rewrites", Json::array()}, {"modules", Json::array({module_data(module)})}});
}

}  // namespace headrace::workbench
