#pragma once

#include <memory>

#include <headrace/session.h>

#include "executor/trace.h"
#include "ops/runtime/resources.h"
#include "passes/hooks.h"

namespace headrace {

/// The workbench's ways into a session. Each is optional.
struct Instruments {
  PassHooks hooks = {};
  std::shared_ptr<Trace> trace = {};
  std::shared_ptr<ResourceManager> resources = {};

  Session make_session(Module module, const SessionOptions& options) const;
};

/// As `optimize`, with hooks. For a GPU, which need not be there, the hooks are also told where
/// each node would run.
Module optimize_with(const PassHooks& hooks, const Module& module, const Signature& signature,
                     std::string_view passes, PassReport* report, std::string_view device = "cpu");

}  // namespace headrace
