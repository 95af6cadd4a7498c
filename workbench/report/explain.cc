#include "workbench/report/explain.h"

#include <ranges>
#include <set>

#include "formats/hr/hr_summary.h"
#include "workbench/report/change_summary.h"

namespace headrace::workbench {
namespace {

Listing list_module(const Module& module) {
  Listing listing;
  const auto add = [&](const std::string& function, const Graph& graph) {
    for (const Node* node : graph.nodes())
      listing.emplace_back(function, summarize_node(graph, *node));
  };
  add("", module.graph);
  for (const auto& [name, function] : module.functions) add(name, function.body);
  return listing;
}

/// A line says all there is to say of its node, so comparing them as sets gives the diff.
std::string diff_listings(const Listing& before, const Listing& after) {
  std::map<std::string, std::string> by_function;
  const auto add_missing = [&](const Listing& from, const Listing& other, const char* sign) {
    const std::set<Listing::value_type> present(other.begin(), other.end());
    for (const auto& line : from) {
      if (!present.contains(line)) by_function[line.first] += sign + line.second + "\n";
    }
  };
  add_missing(before, after, "- ");
  add_missing(after, before, "+ ");
  std::string text;
  for (const auto& [function, lines] : by_function)
    text += (function.empty() ? "" : "@@ function " + function + "\n") + lines;
  return text;
}

}  // namespace

std::string describe_event(const PassEvent& event) {
  const std::string place = event.function.empty() ? "" : fmt::format("in {}, ", event.function);
  if (!event.is_rewrite) return fmt::format("{}{}: {}", place, event.node, event.detail);
  return fmt::format("{}{} ({}) -> {}{}", place, event.node, event.op, event.detail,
                     event.rule.empty() ? "" : fmt::format(", by rule '{}'", event.rule));
}

PassHooks Explanation::hooks(bool wants_diffs) {
  PassHooks hooks;
  hooks.on_event = [this](const PassEvent& event) { events_.push_back(event); };
  if (!wants_diffs) return hooks;
  hooks.on_rewrite = [this](const RewriteSite& site) {
    kinds_.add(site, Exchange(site.graph, site.rewrite));
  };
  hooks.on_change = [this](const Pass* pass, const Module& module) {
    const Listing before = std::exchange(last_, list_module(module));
    if (pass) diffs_.push_back({{"pass", pass->name}, {"diff", diff_listings(before, last_)}});
  };
  return hooks;
}

std::string Explanation::changes_text() const {
  constexpr std::size_t kMostBytesShownWhole = 6000;
  std::string text;
  for (const Json& change : diffs_) {
    text += fmt::format("=== {}\n{}\n", change["pass"].get<std::string>(),
                        change["diff"].get<std::string>());
  }
  if (text.size() <= kMostBytesShownWhole) return text;
  return summarize_changes(kinds_.all()) +
         "Each distinct change is shown once, without name scopes. --json gives every line.\n\n";
}

Json Explanation::events() const {
  std::vector<const PassEvent*> kept;
  std::set<std::tuple<const Pass*, std::string, std::string>> seen_later;
  for (const PassEvent& event : std::views::reverse(events_)) {
    const bool is_last = seen_later.emplace(event.pass, event.function, event.node).second;
    if (is_last || event.is_rewrite) kept.push_back(&event);
  }
  Json json = Json::array();
  for (const PassEvent* at : std::views::reverse(kept)) {
    const PassEvent& event = *at;
    json.push_back({{"pass", event.pass->name},
                    {"function", event.function},
                    {"node", event.node},
                    {"fired", event.is_rewrite},
                    {"text", describe_event(event)}});
  }
  return json;
}

}  // namespace headrace::workbench
