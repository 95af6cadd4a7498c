#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <headrace/graph.h>
#include <headrace/kernel.h>

namespace headrace {

class ThreadPool;
class Trace;

/// A graph made ready to run: kernels in an order that respects every edge, and a numbered slot for
/// every value. It is immutable, so any number of runs share it, and needs the graph no longer.
struct Plan {
  /// What a serial run reads for each node, kept small.
  struct Step {
    Kernel kernel;
    std::span<const int> inputs;  // slots
    int first_output;
    int output_count;
  };

  struct StepInfo {
    std::string label;            // for errors; empty where the kernel names the node itself
    std::vector<int> successors;  // steps, once per edge
    int predecessor_count = 0;
    std::int64_t estimated_ns = 0;
    bool is_unbounded = false;
    int traced_step = 0;  // its place among the steps of the trace
  };

  /// Parameter i is in slot i.
  struct Parameter {
    std::string name;
    Type type;
  };

  struct Result {
    int slot;
    int ready_after;  // in a function, this many steps give it, and all earlier results and all
                      // effects
  };

  Plan() = default;
  Plan(const Plan&) = delete;  // steps point into `input_slots`
  Plan& operator=(const Plan&) = delete;

  std::string context;  // "function 'f'", or empty for a main graph
  std::vector<Step> steps;
  std::vector<StepInfo> infos;  // by step
  std::vector<Parameter> parameters;
  std::vector<Result> results;
  std::vector<int> input_slots;
  std::vector<int> use_counts;  // by slot; being a result is a use that never ends
  std::shared_ptr<ThreadPool> threads;
  bool is_serial = false;        // its steps must be started in order, by the caller's thread
  std::shared_ptr<Trace> trace;  // usually null
};

}  // namespace headrace
