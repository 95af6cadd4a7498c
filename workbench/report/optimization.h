#pragma once

#include <optional>

#include "workbench/report/rewrite_kinds.h"

namespace headrace::workbench {

/// By the name of a node.
using NodeSeconds = std::map<std::string, double>;

/// What a pipeline made of a subject, and where each node of the main graph went.
struct Optimization {
  Optimization(const Subject& subject, const SessionOptions& session);

  /// A source is a node as it was before any rewrite, or as inlining a call brought it in.
  struct Ancestry {
    std::vector<std::string> sources;
    std::optional<std::size_t> kind = {};  // of the rewrite that made it
    bool is_heir = true;  // or else it only helps the node that took the place of its sources
  };

  SessionOptions options;
  Module module;
  RewriteKinds kinds;
  bool has_inlined = false;
  std::map<std::string, Ancestry> ancestries;  // for each node of the main graph
  std::vector<Ancestry> ended;  // sources whose place no new node took, by the rewrite that did it
};

/// Each node's least time in many runs, which the two sides take in turns, one node at a time.
/// Both are empty for a pipeline or a GPU, where a node's step is not its work.
std::array<NodeSeconds, 2> time_nodes(const Subject& subject,
                                      const std::array<SessionOptions, 2>& sides);

/// Of all the rewrites of a kind. No node counts for two kinds.
struct KindSeconds {
  std::optional<double> before;  // none if later rewrites took over all that it had replaced
  double after = 0;
};

/// For each kind of `candidate`.
std::vector<KindSeconds> seconds_by_kind(const Optimization& baseline,
                                         const Optimization& candidate,
                                         const std::array<NodeSeconds, 2>& seconds);

}  // namespace headrace::workbench
