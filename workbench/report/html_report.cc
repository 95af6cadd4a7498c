#include "workbench/report/html_report.h"

#include <set>

#include "workbench/report/svg.h"
#include "workbench/report/tables.h"

namespace headrace::workbench {
namespace {

constexpr const char* kStyle = R"(
body { font: 15px/1.4 system-ui, sans-serif; color: #1f2933; max-width: 1100px; margin: 24px auto; padding: 0 16px }
h1 { font-size: 20px } h2 { font-size: 17px; margin: 20px 0 8px } h3 { font-size: 14px; margin: 8px 0 }
table { border-collapse: collapse; margin: 8px 0 }
th, td { padding: 3px 12px; text-align: right; border-bottom: 1px solid #d9e0e6 }
th:first-child, td:first-child { text-align: left }
svg { font-size: 12px; display: block } svg.graph { max-width: 100%; font-size: 10px }
.pair { display: grid; grid-template-columns: 1fr 1fr; gap: 24px }
.axis { stroke: #9aa5b1; fill: none } .curve { stroke: currentColor; stroke-width: 2; fill: none } .dot { fill: currentColor }
.c0 { color: #1565c0 } .c1 { color: #d9730d } .c2 { color: #2e7d32 } .c3 { color: #8e24aa } .c4 { color: #c62828 } .c5 { color: #546e7a }
.node rect { fill: #f5f7fa; stroke: #9aa5b1 } .node text { text-anchor: middle } .op { font-weight: 600 }
.removed rect { fill: #fde4e1; stroke: #c62828; stroke-dasharray: 4 2 } .added rect { fill: #dff3e1; stroke: #2e7d32; stroke-width: 2 }
)";

/// A name from a file may be any bytes. Those that are no UTF-8 become U+FFFD.
std::string as_utf8(const std::string& text) { return Json::parse(json_text(text)); }

std::string page(std::string_view title, const std::string& headline, const Json& report,
                 const std::string& body) {
  return as_utf8(
      fmt::format("<!DOCTYPE html>\n<html lang=\"en\"><head><meta "
                  "charset=\"utf-8\"><title>{}</title><style>{}</style></head>\n"
                  "<body><h1>{}</h1><p>{}</p>\n{}</body></html>\n",
                  title, kStyle, escape_html(headline), escape_html(inputs_text(report)), body));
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

/// The module as it is planned, after the passes.
Module as_run(const Subject& subject, const std::string& passes, const std::string& device) {
  Module last = subject.module;
  Instruments instruments;
  instruments.hooks.on_change = [&](const Pass* /*pass*/, const Module& module) { last = module; };
  instruments.make_session(subject.module, {passes, 1, 0, device}).prepare(subject.signature());
  return last;
}

std::string pair_html(const std::string& title, const Graph* before, const Graph* after) {
  const auto side = [&](const char* when, const Graph* graph, const Graph* other,
                        const char* css_class) {
    if (!graph) return fmt::format("<div><h3>{} {}: none</h3></div>", escape_html(title), when);
    return fmt::format("<div><h3>{} {}: {} nodes</h3>{}</div>", escape_html(title), when,
                       graph->size(), graph_svg(*graph, other, css_class));
  };
  return "<div class=\"pair\">" + side("before", before, after, "removed") +
         side("after", after, before, "added") + "</div>\n";
}

std::string changes_html(const Module& before, const Module& after) {
  constexpr int kMostFunctions = 6;
  std::string html = "<h2>The graph</h2><p>Red and dashed: removed or replaced. Green: new.</p>" +
                     pair_html("Graph", &before.graph, &after.graph);
  const auto body = [](const Module& module, const std::string& name) {
    return module.functions.contains(name) ? &module.function(name).body : nullptr;
  };
  std::set<std::string> seen;
  int drawn = 0;
  for (const Module* module : {&after, &before}) {
    for (const auto& entry : module->functions) {
      if (!seen.insert(entry.first).second || ++drawn > kMostFunctions) continue;
      html +=
          pair_html("Function " + entry.first, body(before, entry.first), body(after, entry.first));
    }
  }
  return drawn > kMostFunctions
             ? html + fmt::format("<p>{} more functions are not drawn.</p>", drawn - kMostFunctions)
             : html;
}

}  // namespace

std::string compare_page(const Json& report, const Subject& subject,
                         const CompareOptions& options) {
  std::vector<Gain> gains = {gain_of("all passes", report)};
  for (const Json& row : report.value("ablation", Json::array()))
    gains.push_back(gain_of(row["pass"], row));
  return page(
      "Headrace: compare", compare_headline(report), report,
      table_html(compare_table(report)) + "<h2>Gains, with 99% intervals</h2>" +
          (gains.size() > 1 ? "<p>A pass's gain is over the same pipeline without it.</p>" : "") +
          gains_svg(gains) +
          changes_html(as_run(subject, options.baseline, options.session.device),
                       as_run(subject, options.session.passes, options.session.device)));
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
  return page("Headrace: sweep", sweep_headline(report), report,
              table_html(sweep_table(report)) + "<h2>Throughput</h2>" +
                  chart("throughput", 1, report["unit"].get<std::string>() + "s per second") +
                  "<h2>Median latency</h2>" + chart("median_seconds", 1e6, "microseconds"));
}

}  // namespace headrace::workbench
