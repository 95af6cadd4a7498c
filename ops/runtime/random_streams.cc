#include "ops/runtime/random_streams.h"

#include <headrace/effects.h>

#include "core/process/entropy.h"
#include "ops/runtime/draw_order.h"
#include "ops/runtime/pipeline_settings.h"
#include "ops/runtime/random_scope.h"
#include "ops/runtime/resources.h"

namespace headrace {
namespace {

struct SessionSeed final : Object {
  static constexpr std::string_view kKind = "a session's seed";
  std::uint64_t value = unpredictable_seed();
};

const std::string& stream_name(const Node& node) {
  return node.attrs.contains(kStreamAttr) ? node.attr<std::string>(kStreamAttr) : node.name;
}

std::uint64_t seed_attr(const Node& node, const char* name) {
  return is_random_op(node) ? static_cast<std::uint64_t>(node.attr<std::int64_t>(name)) : 0;
}

Philox skipped(Philox generator, std::uint64_t count) {
  generator.skip(count);
  return generator;
}

}  // namespace

bool is_random_op(const Node& node) {
  return node.has(kStateful) && node.def->defaults.contains("seed2");
}

bool is_seeded_op(const Node& node) {
  const auto is_set = [&](const char* name) { return node.attrs.at(name) != Attr(0); };
  return is_random_op(node) && (is_set("seed") || is_set("seed2"));
}

bool draws_in_order(const Node& node) {
  return is_seeded_op(node) || node.attrs.contains(kSettledAttr);
}

bool draws_freely(const Node& node) { return is_random_op(node) && !draws_in_order(node); }

std::optional<std::uint64_t> site_of(const Node& stage) {
  if (!stage.attrs.contains(kStreamAttr)) return std::nullopt;
  return named_seed(stream_name(stage));
}

std::shared_ptr<RandomStream> RandomStream::of(const Node& node, ResourceManager& resources) {
  // A module that takes another's place in a session may give the name to a node with other seeds.
  const std::string key =
      fmt::format("{} {} {} {}", seed_attr(node, "seed"), seed_attr(node, "seed2"),
                  draws_in_order(node), stream_name(node));
  return resources.named<RandomStream>(key, node, session_seed(resources),
                                       *resources.only<PipelineSettings>());
}

RandomStream::RandomStream(const Node& node, std::uint64_t session_seed,
                           const PipelineSettings& settings)
    : is_seeded_(is_seeded_op(node)),
      is_settled_(!is_seeded_ && node.attrs.contains(kSettledAttr)),
      seed_(is_seeded_ ? seed_attr(node, "seed") : session_seed),
      seed2_(is_seeded_ ? seed_attr(node, "seed2") : named_seed(stream_name(node))),
      name_(named_seed(stream_name(node))),
      pipeline_seed_(is_settled_ ? settings.seed : settings.own_seed) {}

Philox RandomStream::reserve(std::uint64_t count) {
  const auto [scope, path, strand] = RandomScope::current();
  const auto next_in = [&, path = path](StreamPositions& positions, std::uint64_t seed) {
    return skipped({seed, seed2_}, positions.advance(name_, path, count));
  };
  std::optional<DrawOrder::Draw> in_turn;
  if (is_seeded_) in_turn.emplace(this);
  if (scope && is_seeded_) return next_in(scope->positions, seed_);
  if (scope && is_settled_ && scope->seed.has_value())
    return next_in(scope->positions, derived_seed(*scope->seed, path));
  if (strand) return next_in(strand->positions, derived_seed(strand->key, path));
  const std::uint64_t position = reserved_.fetch_add(count, std::memory_order_relaxed);
  if (is_seeded_) return skipped({seed_, seed2_}, position);
  if (pipeline_seed_.has_value() && (is_settled_ || !scope))
    return skipped({*pipeline_seed_, seed2_}, position);
  // Forked workers inherit the seed and the position, and must still draw different numbers.
  return skipped({seed_ ^ fork_salt(), seed2_}, position);
}

std::uint64_t session_seed(ResourceManager& resources) {
  return resources.only<SessionSeed>()->value;
}

void make_random_ops_repeatable(ResourceManager& resources) {
  resources.only<SessionSeed>()->value = 1;
}

}  // namespace headrace
