#include <string>

#include "core/fail.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"
#include "ops/state/sampled_shapes.h"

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

void add_samplers_of_inputs(OpRegistry& ops) {
  const std::string key = "key: uint64, counter: uint64, alg: int32";
  const auto classes = [](const Node& node) {
    return drawn_classes_shape(node.inputs[0].shape(), node.inputs[1].constant());
  };
  const auto seeded = [](OpDef def) { return def.attr("seed", 0).attr("seed2", 0); };
  ops.add(
      seeded({"Multinomial", "logits: T, num_samples: int32 -> output: output_dtype", kStateful})
          .attr("output_dtype", DType::kInt64)
          .shape(classes));
  ops.add(OpDef("StatelessMultinomial",
                "logits: T, num_samples: int32, seed: Tseed -> output: output_dtype")
              .attr("output_dtype", DType::kInt64)
              .shape(classes));
  ops.add(seeded_op("RandomGamma", "shape: S, alpha: T -> output: T").shape([](const Node& node) {
    return chained_shape(sampled_shape(node), node.inputs[1].shape());
  }));
  ops.add(sampling_op("StatelessRandomGammaV2",
                      "shape: T, seed: Tseed, alpha: dtype -> output: dtype"));
  ops.add(sampling_op("StatelessRandomGammaV3",
                      "shape: shape_dtype, " + key + ", alpha: dtype -> output: dtype"));
  ops.add(seeded({"RandomShuffle", "value: T -> output: T", kStateful}).shape(first_input_shape));
  ops.add(OpDef("StatelessShuffle", "value: T, " + key + " -> output: T").shape(first_input_shape));
}

}  // namespace

Shape drawn_classes_shape(const Shape& logits, const Tensor* count) {
  require_rank(logits, 2, "the logits");
  if (logits.has_rank() && logits[1] == 0) reject("there must be at least one class");
  Shape shape = {logits.has_rank() ? logits[0] : kUnknownDim, kUnknownDim};
  if (!count) return shape;
  require_rank(count->shape(), 0, "num_samples");
  shape[1] = count->item<std::int32_t>();
  if (shape[1] < 0) reject("num_samples cannot be {}", shape[1]);
  return shape;
}

void add_random_ops(OpRegistry& ops) {
  add_samplers_of_inputs(ops);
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
  ops.add(OpDef("RngReadAndSkip", "resource: resource, alg: int32, delta: uint64 -> value: int64",
                kStateful)
              .shape([](const Node& /*node*/) { return Shape{3}; }));
  ops.add(OpDef("StatelessRandomGetAlg", "-> alg: int32").shape(scalar_shape).cost(no_cost));
}

}  // namespace headrace
