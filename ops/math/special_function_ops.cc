#include <headrace/batching.h>

#include "ops/shapes/schemas.h"

// Functions that broadcast as elementwise ops do, but branch and iterate, and so are never fused.
namespace headrace {
namespace {

Shape special_function_shape(const Node& node) {
  Shape shape;
  for (const Value& input : node.inputs) shape = broadcast_shape(shape, input.shape());
  return shape;
}

OpDef special_function(std::string name, const char* signature, double ns_each,
                       Sensitivity sensitivity = Sensitivity::kEdge) {
  return OpDef(std::move(name), signature)
      .shape(special_function_shape)
      .batches(batch_elementwise)
      .sensitivity([sensitivity](const Node& /*node*/, int /*input*/) { return sensitivity; })
      .cannot_fail_if([](const Node& node) { return node.inputs.size() == 1; })
      .cost([ns_each](const Node& node) {
        return ns_each * static_cast<double>(node.outputs[0].shape.num_elements());
      });
}

}  // namespace

void add_special_function_ops(OpRegistry& ops) {
  constexpr const char* kUnary = "x: T -> y: T";
  for (const char* name : {"Digamma", "Erfinv", "Ndtri"})
    ops.add(special_function(name, kUnary, 30));
  for (const std::string kind :
       {"I0", "I0e", "I1", "I1e", "J0", "J1", "K0", "K0e", "K1", "K1e", "Y0", "Y1"})
    ops.add(special_function("Bessel" + kind, kUnary, 60));
  for (const char* name : {"Igamma", "Igammac", "IgammaGradA", "Polygamma"})
    ops.add(special_function(name, "a: T, x: T -> z: T", 200));
  ops.add(special_function("RandomGammaGrad", "alpha: T, sample: T -> output: T", 200));
  ops.add(special_function("Zeta", "x: T, q: T -> z: T", 200));
  ops.add(special_function("Betainc", "a: T, b: T, x: T -> z: T", 300));
  ops.add(special_function("NextAfter", "x1: T, x2: T -> output: T", 4, Sensitivity::kSmooth));
  ops.add(special_function("PopulationCount", "x: T -> y: uint8", 1, Sensitivity::kStep));
}

}  // namespace headrace
