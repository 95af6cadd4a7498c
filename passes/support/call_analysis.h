#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <headrace/graph.h>

// What the inliner needs to know of functions, and of the places that they are called from.
namespace headrace {

/// What a node does to state. Each includes the one before it.
enum class Effect : std::uint8_t { kNone, kReads, kWrites };

/// A function together with all that it calls.
struct CalleeSummary {
  Effect effect = Effect::kNone;
  double size = 0;          // in nodes, with every call inlined; it can outgrow any integer
  bool is_endless = false;  // it reaches a recursive call, or nests deeper than a plan can
};

class Callees {
 public:
  explicit Callees(const Module& module) : module_(module) {}

  const CalleeSummary& summary_of(const Node& call) { return summarize(call, 0); }
  /// For a call, that of its function, whatever the op claims.
  Effect effect_of(const Node& node);

 private:
  const CalleeSummary& summarize(const Node& call, int depth);

  const Module& module_;
  std::map<std::string, CalleeSummary> summaries_;
};

/// Where a node stands in its graph.
struct CallSite {
  bool follows_write = false;
  bool precedes_write = false;
  bool is_awaited = false;  // by an output, or by a stateful node that is no call
};

/// By node id.
std::vector<CallSite> call_sites(const Graph& graph, Callees& callees);

}  // namespace headrace
