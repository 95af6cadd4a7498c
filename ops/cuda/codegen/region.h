#pragma once

#include <deque>

#include "ops/cuda/codegen/region_code.h"
#include "ops/cuda/runtime/gpu.h"

namespace headrace::cuda {

/// A fused program with its kernels loaded, for inputs of certain shapes.
class RegionPlan {
 public:
  /// Null where fused code does not apply.
  static std::unique_ptr<RegionPlan> make(const FusedProgram& program,
                                          std::span<const Shape> inputs);

  RegionPlan(FusedProgram program, RegionCode code);

  std::size_t output_count() const { return program_.outputs.size(); }
  const Type& output_type(std::size_t port) const { return code_.types[program_.outputs[port]]; }
  /// Allocates each output that has no value. One that has may be an input, if that is only read
  /// element by element.
  void run(Gpu& gpu, std::span<const Tensor* const> inputs, std::span<Tensor> outputs) const;

 private:
  FusedProgram program_;
  RegionCode code_;
  std::vector<std::shared_ptr<const Function>> functions_;  // by call
  std::vector<int> temporaries_;
  std::map<int, Tensor> constants_;  // those that are not passed by value
};

/// The plans of one node, for the shapes, and the values on the host, that it was last given.
class RegionPlans {
 public:
  using Inputs = std::span<const Tensor* const>;
  using Make = std::function<std::unique_ptr<RegionPlan>(Inputs)>;

  explicit RegionPlans(Make make) : make_(std::move(make)) {}

  /// The plan for a node of this op, whose inputs on the host count as constants.
  static std::unique_ptr<RegionPlan> plan_op(const std::string& op, const Attrs& attrs,
                                             Inputs inputs);

  /// Null where fused code does not apply. Valid until the next call.
  const RegionPlan* find(Inputs inputs);

 private:
  struct Entry {
    std::vector<Tensor> inputs;  // of one on the device, only the shape
    std::unique_ptr<RegionPlan> plan;
  };

  Make make_;
  std::deque<Entry> entries_;  // the newest first
};

}  // namespace headrace::cuda
