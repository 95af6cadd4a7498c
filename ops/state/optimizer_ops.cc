#include <initializer_list>
#include <string>

#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

using ArgNames = std::initializer_list<const char*>;

/// The optimizer `name`, which updates `variables` from `operands`. The form on `VariableV2`
/// outputs its first variable.
OpDef optimizer_op(const std::string& name, bool is_resource, ArgNames variables,
                   ArgNames operands) {
  std::string signature;
  for (const char* arg : variables)
    signature.append(arg).append(is_resource ? ":resource," : ":&T,");
  for (const char* arg : operands) signature.append(arg).append(":T,");
  signature.pop_back();
  return OpDef((is_resource ? "ResourceApply" : "Apply") + name,
               signature + (is_resource ? "->" : "-> out: &T"), kStateful)
      .attr("use_locking", false);
}

}  // namespace

void add_optimizer_ops(OpRegistry& ops) {
  const ArgNames accumulated = {"var", "accum"};
  const ArgNames with_momentum = {"lr", "grad", "momentum"};
  const ArgNames rms = {"lr", "rho", "momentum", "epsilon", "grad"};
  for (const bool is_resource : {false, true}) {
    ops.add(optimizer_op("GradientDescent", is_resource, {"var"}, {"alpha", "delta"}));
    ops.add(optimizer_op("Momentum", is_resource, accumulated, with_momentum)
                .attr("use_nesterov", false));
    ops.add(optimizer_op("Adagrad", is_resource, accumulated, {"lr", "grad"})
                .attr("update_slots", true));
    ops.add(optimizer_op("AdagradV2", is_resource, accumulated, {"lr", "epsilon", "grad"})
                .attr("update_slots", true));
    ops.add(optimizer_op("Adam", is_resource, {"var", "m", "v"},
                         {"beta1_power", "beta2_power", "lr", "beta1", "beta2", "epsilon", "grad"})
                .attr("use_nesterov", false));
    ops.add(optimizer_op("RMSProp", is_resource, {"var", "ms", "mom"}, rms));
    ops.add(optimizer_op("CenteredRMSProp", is_resource, {"var", "mg", "ms", "mom"}, rms));
    ops.add(optimizer_op("Adadelta", is_resource, {"var", "accum", "accum_update"},
                         {"lr", "rho", "epsilon", "grad"}));
  }
  ops.add(
      optimizer_op("KerasMomentum", true, accumulated, with_momentum).attr("use_nesterov", false));
}

}  // namespace headrace
