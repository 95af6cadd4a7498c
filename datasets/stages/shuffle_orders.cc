#include "datasets/stages/shuffle_orders.h"

#include <bit>

#include "core/process/entropy.h"
#include "datasets/kernels.h"
#include "ops/data/dataset_attrs.h"
#include "ops/runtime/random_scope.h"
#include "ops/runtime/random_streams.h"

namespace headrace {
namespace {

constexpr ShuffleSeeds kUnseeded = {0, 0};

ShuffleSeeds seeds_among(const KernelContext& context, int first) {
  return {context.input(first).item<std::int64_t>(), context.input(first + 1).item<std::int64_t>()};
}

ShuffleSeeds drawn_seeds(RandomStream& stream) {
  return std::bit_cast<ShuffleSeeds>(stream.reserve(1)());
}

ShuffleSeeds named_seeds(std::uint64_t seed, const std::string& name) {
  return std::bit_cast<ShuffleSeeds>(
      std::array<std::uint64_t, 2>{derived_seed(seed, 0), std::hash<std::string>()(name)});
}

bool draws_again_in_each_epoch(const Node& node) {
  if (node.op == "RandomDatasetV2") return node.attr<bool>("rerandomize_each_iteration");
  if (is_random_source(node)) return false;
  return node.op == "ShuffleDatasetV2" || node.attr<bool>("reshuffle_each_iteration");
}

/// For an unseeded shuffle whose datasets must agree. Otherwise each draws its own.
std::optional<ShuffleSeeds> lasting_seeds(const KernelSetup& setup, const StageHistory* history,
                                          bool reshuffles) {
  const Node& node = setup.node;
  if (history && history->seeds()) return history->seeds();
  // The parts of a split by `take` and `skip` may come to us in separate files.
  if (history)
    return named_seeds(reshuffles ? session_seed(setup.resources) : 0, history_key(node));
  if (reshuffles || node.attrs.contains(kStreamAttr)) return std::nullopt;
  return named_seeds(session_seed(setup.resources), node.name);
}

Kernel make_seed_generator(const KernelSetup& setup) {
  return [stream = RandomStream::of(setup.node, setup.resources)](KernelContext& context) {
    const ShuffleSeeds seeds = seeds_among(context, 0);
    auto orders = std::make_shared<ShuffleOrders>(
        std::nullopt, context.input_count() < 3 || context.input(2).item<bool>(),
        std::make_shared<StageHistory>(seeds == kUnseeded ? drawn_seeds(*stream) : seeds));
    context.set_output(0, Tensor::holding(DType::kResource, std::move(orders)));
    context.set_output(1, Tensor(DType::kVariant, {}));
  };
}

}  // namespace

PhiloxStream ShuffleOrders::next() const {
  const auto [seed, seed2] = seeds_ ? *seeds_ : history_->seeds().value();
  if (!reshuffles_) return PhiloxStream(seed, seed2);
  // Each order is seeded by the next two words of the stage's own generator.
  const std::uint64_t index = RandomScope::draw_order(history_->orders_drawn);
  Philox generator(seed, seed2);
  generator.skip(index / 2);
  const Philox::Words words = generator();
  return {words[index % 2 * 2], words[index % 2 * 2 + 1]};
}

std::function<std::shared_ptr<const ShuffleOrders>(const KernelContext&)> shuffle_orders_for(
    const KernelSetup& setup) {
  const bool has_seeds = setup.node.op != "ShuffleDatasetV2";
  const int first_seed = is_random_source(setup.node) ? 0 : 2;
  const bool reshuffles = draws_again_in_each_epoch(setup.node);
  const std::shared_ptr<StageHistory> history = StageHistory::kept_for(setup);
  return [has_seeds, first_seed, reshuffles, history,
          lasting = lasting_seeds(setup, history.get(), reshuffles),
          stream = RandomStream::of(setup.node, setup.resources)](const KernelContext& context) {
    // Any other handle only stands in for a generator.
    const Tensor& last = context.input(context.input_count() - 1);
    auto given = last.dtype() == DType::kResource
                     ? std::dynamic_pointer_cast<ShuffleOrders>(last.handle())
                     : nullptr;
    if (given) return given;
    const ShuffleSeeds seeds = has_seeds ? seeds_among(context, first_seed) : kUnseeded;
    const auto own = history ? history : std::make_shared<StageHistory>();
    if (seeds != kUnseeded) return std::make_shared<ShuffleOrders>(seeds, reshuffles, own);
    if (!own->seeds()) own->set_seeds(lasting ? *lasting : drawn_seeds(*stream));
    return std::make_shared<ShuffleOrders>(std::nullopt, reshuffles, own);
  };
}

void add_seed_generator_kernels(Device& device) {
  device.add_simple("DummySeedGenerator", [](KernelContext& context) {
    context.set_output(0, Tensor(DType::kResource, {}));
  });
  for (const std::string kind : {"SeedGenerator", "RandomSeedGenerator"}) {
    device.add("Anonymous" + kind, make_seed_generator);
    device.add_simple("Delete" + kind, [](KernelContext& /*context*/) {});  // its last user does
  }
}

}  // namespace headrace
