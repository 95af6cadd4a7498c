#include <string>

#include "ops/shapes/array_shapes.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

Shape sampled_shape(const Node& node) {
  const Shape& lengths = node.inputs[0].shape();
  require_rank(lengths, 1, "the shape");
  if (const auto dims = constant_dims(node, 0)) return filled_shape(*dims);
  return lengths.is_fully_known() ? Shape::of_rank(lengths[0]) : Shape::unknown();
}

OpDef sampling_op(const std::string& name, const std::string& signature, unsigned traits = 0) {
  constexpr double kNsPerUniform = 1;
  constexpr double kNsPerNormal = 10;
  const double ns = name.find("Normal") == std::string::npos ? kNsPerUniform : kNsPerNormal;
  return OpDef(name, signature, traits).shape(sampled_shape).cost([ns](const Node& node) {
    return ns * static_cast<double>(node.outputs[0].shape.num_elements());
  });
}

OpDef seeded_op(const std::string& name, const std::string& signature) {
  return sampling_op(name, signature, kStateful).attr("seed", 0).attr("seed2", 0);
}

/// `inputs` are the shape and what seeds the generator.
void add_stateless_forms(OpRegistry& ops, const std::string& version, const std::string& inputs) {
  const auto form = [&](const char* kind, const char* bounds) {
    return sampling_op(std::string("Stateless").append(kind).append(version),
                       inputs + bounds + " -> output: dtype");
  };
  for (const char* kind : {"RandomUniform", "RandomNormal", "TruncatedNormal"})
    ops.add(form(kind, "").attr("dtype", DType::kFloat32));
  ops.add(form("RandomUniformInt", ", minval: dtype, maxval: dtype"));
  ops.add(form("RandomUniformFullInt", "").attr("dtype", DType::kUInt64));
}

std::vector<Shape> key_and_counter_shapes(const Node& node) {
  require_rank(node.inputs[0].shape(), 1, "the seed");
  std::vector<Shape> shapes = {Shape{1}, Shape{2}};
  shapes.resize(node.def->outputs.size());  // the algorithm is a scalar
  return shapes;
}

}  // namespace

void add_random_ops(OpRegistry& ops) {
  for (const char* name : {"RandomUniform", "RandomStandardNormal", "TruncatedNormal"})
    ops.add(seeded_op(name, "shape: T -> output: dtype"));
  ops.add(seeded_op("RandomUniformInt", "shape: T, minval: Tout, maxval: Tout -> output: Tout"));

  add_stateless_forms(ops, "", "shape: T, seed: Tseed");
  add_stateless_forms(ops, "V2", "shape: Tshape, key: uint64, counter: uint64, alg: int32");
  ops.add(OpDef("StatelessRandomGetKeyCounter", "seed: Tseed -> key: uint64, counter: uint64")
              .shapes(key_and_counter_shapes));
  ops.add(OpDef("StatelessRandomGetKeyCounterAlg",
                "seed: Tseed -> key: uint64, counter: uint64, alg: int32")
              .shapes(key_and_counter_shapes));
  ops.add(OpDef("StatelessRandomGetAlg", "-> alg: int32").shape(scalar_shape).cost(no_cost));
}

}  // namespace headrace
