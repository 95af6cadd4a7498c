#include "ops/cpu/fusion/tile_code.h"

#include <algorithm>

#include "core/block_pool.h"
#include "core/cast.h"
#include "core/elements.h"
#include "core/fail.h"

namespace headrace::cpu {

Operation::Operation(const LoopBody& body, const LoopBody::Step& step)
    : rule(step.rule), from(body.operand_dtype(step)), to(step.dtype) {
  if (!step.op.empty()) function = find_loop(step.op, from).by_scalar_mask[0];
}

bool Operation::apply_slowly(void* out, const void* const* in, std::int64_t count) const noexcept {
  return succeeds([&] {
    if (!function) return cast_elements(from, in[0], to, out, count);
    check_operand(rule, Tensor::view(from, {is_last_scalar ? 1 : count}, in[1]));
    function(out, in, count);
  });
}

TileCode::TileCode(const LoopBody& body, const std::vector<bool>& is_scalar) {
  const int size = static_cast<int>(body.steps.size());
  std::vector<int> place(size, -1);
  std::vector<int> last_use(size);
  for (int i = 0; i < size; ++i) {
    const auto bytes = static_cast<std::int64_t>(size_of(body.steps[i].dtype));
    widest_ = std::max(widest_, bytes);
    for (const int operand : body.steps[i].operands) last_use[operand] = i;
    if (i >= body.operand_count && std::ranges::count(body.results, i) == 0) continue;
    place[i] = static_cast<int>(element_sizes_.size());
    element_sizes_.push_back(i < body.operand_count && is_scalar[i] ? 0 : bytes);
  }
  const int first_tile = static_cast<int>(element_sizes_.size());
  std::vector<int> free_tiles;
  const auto take_tile = [&] {
    if (free_tiles.empty()) return first_tile + tile_count_++;
    const int tile = free_tiles.back();
    free_tiles.pop_back();
    return tile;
  };

  for (int i = body.operand_count; i < size; ++i) {
    const std::vector<int>& operands = body.steps[i].operands;
    Step step{Operation(body, body.steps[i]), place[i]};
    unsigned scalar_mask = 0;
    for (std::size_t k = 0; k < operands.size(); ++k) {
      step.in[k] = place[operands[k]];
      if (operands[k] < body.operand_count && is_scalar[operands[k]]) scalar_mask |= 1U << k;
    }
    const Loop::Function on_scalars =
        step.operation.function
            ? find_loop(body.steps[i].op, step.operation.from).by_scalar_mask[scalar_mask]
            : nullptr;
    if (on_scalars) {
      step.operation.function = on_scalars;
      step.operation.is_last_scalar = (scalar_mask & 2U) != 0;
    }
    std::vector<int> done;
    for (std::size_t k = 0; k < operands.size(); ++k) {
      const bool needs_splat = !on_scalars && ((scalar_mask >> k) & 1U) != 0;
      if (needs_splat) {
        Step& splat = steps_.emplace_back(Step{step.operation, take_tile(), {step.in[k]}, true});
        splat.operation.to = body.steps[operands[k]].dtype;
        step.in[k] = splat.out;
      }
      const bool is_dead = needs_splat || (step.in[k] >= first_tile && last_use[operands[k]] == i);
      if (is_dead && std::ranges::count(done, step.in[k]) == 0) done.push_back(step.in[k]);
    }
    if (step.out < 0) step.out = place[i] = take_tile();
    free_tiles.insert(free_tiles.end(), done.begin(), done.end());
    steps_.push_back(step);
  }
}

bool TileCode::run(std::byte* const* data, std::int64_t count) const {
  constexpr std::int64_t kTileBytes = 2048;
  constexpr std::size_t kUsualPlaces = 64;
  const std::int64_t length = std::min(count, kTileBytes / widest_);
  const std::size_t first_tile = element_sizes_.size();
  SmallScratch<std::byte, 8 * kTileBytes> tiles(tile_count_ * length * widest_);
  SmallScratch<std::byte*, kUsualPlaces> places(first_tile + tile_count_);
  std::byte** const at = places.data();
  for (int tile = 0; tile < tile_count_; ++tile)
    at[first_tile + tile] = tiles.data() + tile * length * widest_;
  for (std::int64_t done = 0; done < count; done += length) {
    const std::int64_t n = std::min(length, count - done);
    for (std::size_t i = 0; i < first_tile; ++i) at[i] = data[i] + done * element_sizes_[i];
    for (const Step& step : steps_) {
      const std::array<const void*, kMaxOperands> in = {at[step.in[0]], at[step.in[1]],
                                                        at[step.in[2]]};
      if (step.is_splat) {
        fill_elements(step.operation.to, in[0], at[step.out], n);
      } else if (!step.operation.apply(at[step.out], in.data(), n)) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace headrace::cpu
