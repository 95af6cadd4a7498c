#pragma once

#include <memory>

#include <headrace/builder.h>
#include <headrace/pass.h>
#include <headrace/rewriter.h>
#include <headrace/session.h>

#include "python/native/native.h"

// What Python objects hold, so that no order of use or of destruction can leave them dangling.
namespace headrace::python {

using PythonSession = DroppedWithoutGil<Session>;

/// A module, with the builder of its main graph.
struct Document {
  explicit Document(Module source) : module(std::move(source)) {}
  Module module;
  Builder builder{module};
};

/// A graph that Python can reach: a main graph, a function's body, a body that is being traced, or
/// one that a pass is at work on.
struct Scope {
  /// Each throws once the tracing or the pass is over.
  const Module& whole_module() const;
  const Graph& graph() const;
  Builder& builder() const;

  std::shared_ptr<Document> document;  // null in a pass
  const Module* module = nullptr;
  const Graph* readable = nullptr;
  Builder* writable = nullptr;  // null for a finished function, and in a pass
  Rewriter* rewriter = nullptr;
  const PassContext* pass = nullptr;
  /// In a pass, the functions that it has looked into, which must not outlive it either.
  std::vector<std::shared_ptr<Scope>> dependents = {};
};

std::shared_ptr<Scope> main_scope(Module module);

/// A scope that dies with this object, whatever Python has kept of it.
class TemporaryScope {
 public:
  explicit TemporaryScope(Scope scope) : scope_(std::make_shared<Scope>(std::move(scope))) {}
  TemporaryScope(const TemporaryScope&) = delete;
  TemporaryScope& operator=(const TemporaryScope&) = delete;
  ~TemporaryScope() {
    for (const std::shared_ptr<Scope>& dependent : scope_->dependents) *dependent = {};
    *scope_ = {};
  }

  const std::shared_ptr<Scope>& get() const { return scope_; }

 private:
  std::shared_ptr<Scope> scope_;
};

struct NodeHandle {
  /// Throws if the handle is stale.
  const Node& get() const;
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
