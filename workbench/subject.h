#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "session/accelerators.h"
#include "session/instruments.h"
#include "workbench/watchdog.h"

namespace headrace::workbench {

using Json = nlohmann::ordered_json;
using Feeds = std::map<std::string, Tensor>;

/// Told now and then how much of a command is done, from 0 to 1. It may throw to stop the command.
using Progress = std::function<void(double)>;

/// A placeholder with this attribute is fed its value unless it is given another. It makes a
/// reduced graph carry its own inputs.
inline constexpr const char* kSampleAttr = "_sample";

/// A graph, and how to run it.
struct Subject {
  Module module;
  std::vector<std::string> fetches = {};
  std::vector<std::string> targets = {};
  Feeds feeds = {};
  std::vector<std::string> inits = {};  // run first, one run each
  Feeds init_feeds = {};
  Patience patience = {};

  /// Takes the graph's sinks where nothing is asked for, and feeds the placeholders that have
  /// samples.
  void apply_defaults();
  /// A verdict on a graph that computes nothing would mean nothing.
  void require_outputs() const;
  Signature signature() const;
  /// The placeholders that a run needs and that are not fed.
  std::vector<const Node*> unfed_placeholders() const;
  /// For one run. It has no time limit if the graph is bound to finish.
  Patience run_patience() const;
};

/// What is run when there is no fetch and no target: the outputs that it declares, or its sinks.
Signature default_outputs(const Module& module);

/// A session of a subject, with its plan made and its init nodes run.
class Instance {
 public:
  Instance(const Subject& subject, const SessionOptions& options,
           const Instruments& instruments = {});

  /// With the subject's feeds, as they are now.
  std::vector<Tensor> run(const RunOptions& options = {}) const;

  const Subject& subject() const { return subject_; }
  const Callable& callable() const { return callable_; }
  /// Null on the CPU.
  Accelerator* accelerator() const { return accelerator_; }
  double prepare_seconds() const { return prepare_seconds_; }

 private:
  const Subject& subject_;
  Accelerator* accelerator_;
  Session session_;
  double prepare_seconds_ = 0;
  Callable callable_;
};

/// Whether a node of the main graph or of a function passes the test.
bool has_node(const Module& module, const std::function<bool(const Node*)>& test);

std::vector<std::string> names_of(const Feeds& feeds);
std::vector<Tensor> values_of(const Feeds& feeds);
/// Whether these are the results of a run that fetched one dataset.
bool is_dataset(const std::vector<Tensor>& results);

}  // namespace headrace::workbench
