#include "workbench/check/evidence.h"

#include <fmt/format.h>

namespace headrace::workbench {
namespace {

std::string reason_for_doubt(const Evidence& evidence, const std::vector<const Pass*>& named) {
  for (const Pass* pass : named) {
    if (!evidence.rewrites.contains(pass->name))
      return fmt::format("pass '{}' never fired", pass->name);
  }
  constexpr int kLeastTelling = 3;
  const Tally& tally = evidence.whole;
  if (evidence.rewrites.empty() || tally.telling >= std::min(kLeastTelling, tally.trials))
    return "";
  return fmt::format(
      "only {} of {} trials ran and gave a number; feed inputs that the graph accepts, or pin "
      "their shapes{}",
      tally.telling, tally.trials,
      evidence.cause.empty() ? "" : ". One failed with: " + evidence.cause);
}

}  // namespace

Json Evidence::part() const {
  return {{"report", report({})},
          {"telling", whole.telling},
          {"graphs", graphs},
          {"cause", cause},
          {"blame", blame}};
}

void Evidence::add(const Json& part) {
  const Json& theirs = part.at("report");
  const Json& exercised = theirs.at("exercised");
  whole.trials += theirs.at("trials").get<int>();
  whole.failed += theirs.at("failed_trials").get<int>();
  whole.telling += part.at("telling").get<int>();
  whole.is_exact &= theirs.at("exact").get<bool>();
  whole.stopped_early |= theirs.at("stopped_early").get<bool>();
  whole.has_forced_compilation |= exercised.at("compiled_loops").get<bool>();
  const Json& error = theirs.at("worst_error");  // JSON's text has null for an infinity
  whole.worst_error = error.is_null() ? std::numeric_limits<double>::infinity()
                                      : std::max(whole.worst_error, error.get<double>());
  for (const Json& label : exercised.at("values"))
    Tally::add_once(whole.inputs, label.get<std::string>());
  for (const Json& shapes : exercised.at("shapes"))
    Tally::add_once(whole.shapes, shapes.get<std::string>());
  rewrites_alone += exercised.at("rewrites_alone").get<int>();
  trials_alone += exercised.at("trials_alone").get<int>();
  graphs += part.at("graphs").get<int>();
  for (const auto& item : theirs.at("rewrites").items())
    rewrites[item.key()] += item.value().get<int>();
  if (auto text = part.at("cause").get<std::string>(); !text.empty()) cause = std::move(text);
  blame = part.at("blame");
}

Json Evidence::report(const std::vector<const Pass*>& named) const {
  const bool differs = !blame.is_null();
  const std::string doubt = differs ? "" : reason_for_doubt(*this, named);
  const char* verdict = differs ? "differs" : (doubt.empty() ? "ok" : "untested");
  Json report = {{"ok", !differs && doubt.empty()},
                 {"verdict", verdict},
                 {"pass", nullptr},
                 {"rewrite", nullptr},
                 {"exact", whole.is_exact},
                 {"worst_error", whole.worst_error},
                 {"trials", whole.trials},
                 {"failed_trials", whole.failed},
                 {"stopped_early", whole.stopped_early},
                 {"rewrites", rewrites},
                 {"exercised",
                  {{"values", whole.inputs},
                   {"shapes", whole.shapes},
                   {"rewrites_alone", rewrites_alone},
                   {"trials_alone", trials_alone},
                   {"compiled_loops", whole.has_forced_compilation}}}};
  if (!doubt.empty()) report["reason"] = doubt;
  if (differs) report.update(blame);
  return report;
}

}  // namespace headrace::workbench
