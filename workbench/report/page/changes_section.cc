#include "workbench/report/page/changes_section.h"

#include <numeric>

#include "workbench/report/page/page_data.h"
#include "workbench/report/svg.h"
#include "workbench/report/tables.h"

namespace headrace::workbench {
namespace {

constexpr std::size_t kOpenCards = 6;
constexpr std::size_t kMostCards = 200;

constexpr const char* kMeaningOfTimes =
    "A time is for all the rewrites of a kind: what the nodes that they replaced took in the "
    "baseline, and what their results take now. A node's time is its least in warm runs of one "
    "node at a time. A node that was rewritten twice counts for the later rewrite. These times "
    "have no interval: they show where to look, and <code>--ablate</code> measures a pass.";
constexpr const char* kWhyUntimed =
    "Single nodes are not timed in a pipeline or on a GPU. <code>--ablate</code> measures a pass.";

std::string time_of_kind(const RewriteKind& kind, const KindSeconds& seconds) {
  const auto text = [](double value) { return value > 0 ? duration_text(value) : "0"; };
  if (kind.count_in_functions == kind.count) return "inside a function, so not timed";
  if (!seconds.before)
    return seconds.after > 0 ? "results take " + text(seconds.after) : "no time of its own";
  return fmt::format("<b>{} &rarr; {}</b>{}", text(*seconds.before), text(seconds.after),
                     kind.count_in_functions > 0 ? ", outside functions" : "");
}

std::string card_html(const RewriteKind& kind, const std::string& time, bool is_in_baseline) {
  return fmt::format(
      "<article class=\"rewrite\"><h3>{} <span class=\"count\">&times; {}</span></h3>"
      "<p class=\"time\">{}</p><p class=\"ops\">{}</p><div class=\"sketches\"></div>"
      "<p class=\"note\">First at {}{}</p></article>\n",
      escape_html(kind.pass), kind.count, time, escape_html(kind.title), escape_html(kind.node),
      is_in_baseline ? ". The baseline does this too." : "");
}

PageSection rewrites_section(const Optimization& baseline, const Optimization& candidate,
                             const std::array<NodeSeconds, 2>& node_seconds) {
  const std::vector<RewriteKind>& kinds = candidate.kinds.all();
  PageSection section{"<h2>Rewrites</h2>", Json::array()};
  if (kinds.empty()) return {section.html + "<p>The passes rewrote nothing.</p>", section.data};
  const bool is_timed = !node_seconds[0].empty();
  const std::vector<KindSeconds> seconds = seconds_by_kind(baseline, candidate, node_seconds);
  const auto is_in_baseline = [&](const RewriteKind& kind) {
    return std::ranges::any_of(baseline.kinds.all(), [&](const RewriteKind& other) {
      return other.pass == kind.pass && other.title == kind.title;
    });
  };
  std::vector<std::size_t> order(kinds.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) {
    return std::pair(std::max(seconds[i].before.value_or(0), seconds[i].after), kinds[i].count);
  });
  order.resize(std::min(order.size(), kMostCards));

  int total = 0;
  for (const RewriteKind& kind : kinds) total += kind.count;
  section.html += fmt::format("<p>Rewrites: {}. Distinct kinds: {}{}.</p><div class=\"cards\">\n",
                              total, kinds.size(), is_timed ? ", the most time first" : "");
  for (const std::size_t i : order) {
    if (section.data.size() == kOpenCards) {
      section.html += fmt::format("</div><details><summary>{} more</summary><div class=\"cards\">",
                                  order.size() - kOpenCards);
    }
    const RewriteKind& kind = kinds[i];
    section.html +=
        card_html(kind, is_timed ? time_of_kind(kind, seconds[i]) : "", is_in_baseline(kind));
    section.data.push_back(Json::array({sketch_data(kind.before), sketch_data(kind.after)}));
  }
  section.html += order.size() > kOpenCards ? "</div></details>" : "</div>";
  if (order.size() < kinds.size())
    section.html += fmt::format("<p>The last {} are left out.</p>", kinds.size() - order.size());
  section.html += fmt::format("<p class=\"note\">{}</p>", is_timed ? kMeaningOfTimes : kWhyUntimed);
  return section;
}

}  // namespace

PageSection changes_section(const Subject& subject, const CompareOptions& options) {
  const Optimization candidate(subject, options.session);
  SessionOptions baseline_options = options.session;
  baseline_options.passes = options.baseline;
  Optimization baseline(subject, baseline_options);
  // A call is one step, whose nodes could not be timed or matched with the candidate's.
  const bool opens_calls = candidate.has_inlined && !baseline.has_inlined;
  if (opens_calls) {
    baseline_options.passes += ",inline";
    baseline = Optimization(subject, baseline_options);
  }
  const auto seconds = time_nodes(subject, {baseline.options, candidate.options});
  const PageSection rewrites = rewrites_section(baseline, candidate, seconds);
  return {
      fmt::format("{}<h2>The model</h2><p>Red: removed or replaced. Green: new.{}</p>"
                  "<div class=\"viewer\"></div>\n",
                  rewrites.html,
                  opens_calls && baseline.has_inlined
                      ? " Here and for the rewrites' times, the baseline's calls are inlined too."
                      : ""),
      {{"rewrites", rewrites.data},
       {"modules", Json::array({module_data(baseline.module, &candidate.module, seconds[0]),
                                module_data(candidate.module, &baseline.module, seconds[1])})}}};
}

}  // namespace headrace::workbench
