#pragma once

#include <memory>

#include <headrace/builder.h>

// What Python objects hold, so that no order of use or of destruction can leave them dangling.
namespace headrace::python {

/// A module, with the builder of its main graph.
struct Document {
  explicit Document(Module source) : module(std::move(source)) {}
  Module module;
  Builder builder{module};
};

/// A graph that Python can reach: a main graph, a function's body, or a body that is being traced.
struct Scope {
  /// Each throws once the tracing of its function is over.
  const Graph& graph() const;
  Builder& builder() const;

  std::shared_ptr<Document> document;
  const Graph* readable;
  Builder* writable;  // null for a finished function
};

struct NodeHandle {
  const Node& get() const {
    scope->graph();
    return *node;
  }
  /// `port` is kControlPort to name the node alone.
  Expr expr(int port) const {
    return {scope->builder(), port == kControlPort ? Value{node, 0} : get().output(port)};
  }

  std::shared_ptr<Scope> scope;
  const Node* node;
};

/// A node and one of its ports.
using PortHandle = std::pair<NodeHandle, int>;

}  // namespace headrace::python
