#pragma once

#include <headrace/session.h>

namespace headrace {

/// The part of a module that one signature needs, in the form that passes and plans work on: each
/// feed is a Placeholder, each fetch a `_Retval` and each target a `_Target`. So no rewrite can
/// reach across a feed, and a fetch is a use like any other.
struct Binding {
  Module module;
  std::vector<const Node*> feeds;
  std::vector<const Node*> fetches;
  std::vector<const Node*> targets;

  std::vector<const Node*> unfed_placeholders() const;
};

/// Throws as `bind_signature` does for a name or a port that the module lacks.
void check_signature(const Module& module, const Signature& signature);

/// Whether a `PlaceholderWithDefault` that is not fed can still be fed later. If not, it gives way
/// to its default, which passes can then fold.
enum class Defaults : std::uint8_t { kStayOpen, kAreTaken };

Binding bind_signature(const Module& module, const Signature& signature,
                       Defaults defaults = Defaults::kStayOpen);

/// Makes every read of a ref variable a Snapshot node, which passes know to be stateful.
void make_reads_explicit(Graph& graph);

/// Turns a binding back into an ordinary module, in which the signature's names mean what they did
/// in `source`. The signature must fetch all outputs of a node, in order, or none.
Module unbind(Binding binding, const Module& source, const Signature& signature);

}  // namespace headrace
