#include "workbench/check/trial_inputs.h"

#include "core/dispatch.h"
#include "ops/fusion/fused_op.h"
#include "workbench/seeded_inputs.h"

namespace headrace::workbench {
namespace {

/// The user's integers and strings are kept, since they are likely to be indices, sizes or keys.
Feeds reseeded(Feeds feeds, const Feeds& given, Values values, std::mt19937& engine) {
  for (auto& [name, value] : feeds) {
    if (given.contains(name) && !contains(kFloats | kHalves | kComplexes, value.dtype())) continue;
    value = seeded_tensor(value.dtype(), value.shape(), values, engine);
  }
  return feeds;
}

std::optional<Feeds> with_empty_batch(const Subject& subject) {
  Feeds feeds = subject.feeds;
  for (auto& [name, value] : feeds) {
    const Shape& declared = subject.module.graph.value(name).shape();
    if (value.rank() == 0 || (declared.rank() > 0 && declared[0] != kUnknownDim)) continue;
    Shape shape = value.shape();
    shape[0] = 0;
    value = Tensor(value.dtype(), shape);
  }
  return feeds == subject.feeds ? std::nullopt : std::optional(feeds);
}

Feeds with_defaults_fed(const Subject& subject) {
  Feeds feeds = subject.feeds;
  std::mt19937 engine(3);
  for (const Node* node : subject.module.graph.nodes()) {
    if (node->op != "PlaceholderWithDefault" || feeds.contains(node->name + ":0")) continue;
    const Type& type = node->inputs[0].type();
    if (type.shape.is_fully_known())
      feeds.try_emplace(node->name,
                        seeded_tensor(type.dtype, type.shape, Values::kOrdinary, engine));
  }
  return feeds;
}

/// Whether a huge integer might be taken for a size to allocate, or for a count of iterations.
bool may_take_a_size(const Node* node) {
  if (std::ranges::count(node->outputs, DType::kVariant, &Type::dtype) > 0) return true;
  const bool takes_integers = std::ranges::any_of(node->inputs, [](const Value& input) {
    return contains(kInts, input.dtype()) && !input.constant();
  });
  if (!takes_integers || node->has(kForwardsInput) || fusability(*node).role != FusionRole::kNone)
    return false;
  return node->has(kUnbounded) || std::ranges::any_of(node->outputs, [](const Type& type) {
           return !type.shape.is_fully_known();
         });
}

}  // namespace

std::vector<Inputs> inputs_to_try(const Subject& subject, const Feeds& given) {
  std::vector<Inputs> inputs = {
      {given.empty() ? "seeded inputs" : "the given feeds", subject.feeds, true}};
  if (subject.feeds.empty()) inputs[0].label = "no inputs";
  if (const Feeds more = with_defaults_fed(subject); more.size() > subject.feeds.size()) {
    inputs.push_back({"seeded values in place of defaults", more, true});
  }
  if (subject.feeds.empty()) return inputs;
  if (const auto empty = with_empty_batch(subject))
    inputs.push_back({"an empty batch", *empty, true});
  // A few values cannot hold every special one, so small inputs get more rounds.
  std::int64_t fewest = std::numeric_limits<std::int64_t>::max();
  for (const auto& feed : subject.feeds)
    fewest = std::min(fewest, std::max<std::int64_t>(feed.second.size(), 1));
  std::mt19937 engine(2);
  for (std::int64_t round = 0; round < 2 + 200 / fewest; ++round) {
    inputs.push_back(
        {"special values", reseeded(subject.feeds, given, Values::kSpecial, engine), false});
    if (round < 4)
      inputs.push_back({"a few values that are not finite",
                        reseeded(subject.feeds, given, Values::kSparse, engine), false});
    if (round >= 2) continue;
    inputs.push_back(
        {"seeded inputs", reseeded(subject.feeds, given, Values::kOrdinary, engine), true});
    inputs.push_back(
        {"values of any magnitude",
         reseeded(subject.feeds, given,
                  has_node(subject.module, may_take_a_size) ? Values::kWide : Values::kHuge,
                  engine),
         false});
  }
  return inputs;
}

}  // namespace headrace::workbench
