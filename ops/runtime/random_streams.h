#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include <headrace/graph.h>

#include "core/philox.h"

namespace headrace {

class ResourceManager;
struct PipelineSettings;

/// On a random node in a function: the name of its stream. Its own name will not do, since another
/// function may have it too, and inlining changes it.
inline constexpr const char* kStreamAttr = "_stream";
/// On each node of a pipeline whose iterators have a state: a number that, unlike its name, it has
/// wherever the pipeline is built.
inline constexpr const char* kSiteAttr = "_site";
/// On an unseeded node that decides which elements a shard gets. It is "settled": all shards draw
/// the same numbers from it in an epoch.
inline constexpr const char* kSettledAttr = "_settled";

/// Whether the node is a sampler with `seed` and `seed2`.
bool is_random_op(const Node& node);
/// Two zeros ask for seeds at random.
bool is_seeded_op(const Node& node);
/// Whether someone counts on which call of the node gets which numbers.
bool draws_in_order(const Node& node);

/// What tells a shuffle, a cache or a stage whose function draws numbers from the others.
std::optional<std::uint64_t> site_of(const Node& stage);

/// The numbers of one random op, or the seeds of one unseeded shuffle, whichever plans it is in.
class RandomStream final : public Object {
 public:
  static constexpr std::string_view kKind = "a random stream";

  static std::shared_ptr<RandomStream> of(const Node& node, ResourceManager& resources);
  RandomStream(const Node& node, std::uint64_t session_seed, const PipelineSettings& settings);

  /// A generator whose next `count` calls are the caller's alone. Thread-safe.
  Philox reserve(std::uint64_t count);

 private:
  const bool is_seeded_;
  const bool is_settled_;
  const std::uint64_t seed_;
  const std::uint64_t seed2_;
  const std::uint64_t name_;
  const std::optional<std::uint64_t> pipeline_seed_;  // for draws before there is an iterator
  std::atomic<std::uint64_t> reserved_ = 0;           // where no iterator keeps the position
};

/// What a session's unseeded nodes derive their seeds from.
std::uint64_t session_seed(ResourceManager& resources);

/// Makes each unseeded node draw the same numbers in every session for which this is called, so
/// that those can be compared. Must come before any kernel is made.
void make_random_ops_repeatable(ResourceManager& resources);

}  // namespace headrace
