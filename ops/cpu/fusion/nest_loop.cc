#include "ops/cpu/fusion/nest_loop.h"

#include <algorithm>

#include "core/block_pool.h"
#include "core/elements.h"
#include "ops/cpu/base/kernels.h"

namespace headrace::cpu {
namespace {

constexpr std::int64_t kGatheredTile = 1024;
constexpr std::size_t kUsualStreams = 32;

/// After how many elements an operand that spans only the last axes repeats, or 0 if that is long.
std::int64_t period_of(const Dims& dims, const Dims& strides) {
  std::int64_t period = 1;
  for (int axis = 0; axis < dims.size(); ++axis) {
    if (period > 1 || strides[axis] != 0) period *= dims[axis];
  }
  return strides[0] == 0 && period <= kGatheredTile ? period : 0;
}

/// Fills up to `total` bytes with copies of the first `filled`.
void repeat_bytes(std::byte* data, std::int64_t filled, std::int64_t total) {
  for (; filled < total; filled *= 2)
    std::copy_n(data, std::min(filled, total - filled), data + filled);
}

}  // namespace

NestLoop::NestLoop(const FusedSchedule& schedule, const FusedSchedule::Nest& nest,
                   std::int64_t rows_ahead, bool is_in_place)
    : total_(nest.shape.num_elements()), dims_(nest.shape) {
  const LoopBody& body = nest.body;
  const auto add_stream = [&](int value, int step) {
    const DType dtype = body.steps[step].dtype;
    streams_.push_back({value, dtype, static_cast<std::int64_t>(size_of(dtype))});
    strides_.push_back(schedule.strides_in(nest.shape, value));
  };
  for (int i = 0; i < body.operand_count; ++i) add_stream(nest.reads[i], i);
  for (std::size_t i = 0; i < body.results.size(); ++i) add_stream(nest.writes[i], body.results[i]);
  join_axes(dims_, strides_);

  const auto is_scattered = [](const Dims& strides) {
    return strides.back() != 0 && strides.back() != 1;
  };
  // In place, what a row has beyond whole vectors is slow.
  const bool has_tails = is_in_place && dims_.back() % kNativeWidth != 0;
  const std::int64_t least_row = has_tails ? 4 * kNativeWidth : kNativeWidth;
  is_gathered_ =
      (dims_.size() > 1 && dims_.back() < least_row) || std::ranges::any_of(strides_, is_scattered);
  const Dims contiguous = row_major_strides(dims_);
  std::vector<bool> is_scalar;
  for (std::size_t i = 0; i < streams_.size(); ++i) {
    const Dims& strides = strides_[i];
    Stream& stream = streams_[i];
    stream.is_copied =
        is_gathered_ && strides != contiguous && strides != Dims::filled(dims_.size(), 0);
    if (stream.is_copied) stream.period = period_of(dims_, strides);
    const bool is_ahead = std::ranges::count(nest.reads_ahead, stream.value) > 0;
    steps_.push_back({dims_.size() > 1 ? strides[dims_.size() - 2] * stream.size : 0,
                      is_ahead ? rows_ahead * schedule.row_length * stream.size : 0});
    if (std::cmp_less(i, body.operand_count))
      is_scalar.push_back(strides.back() == 0 && !stream.is_copied);
  }
  loop_ = FusedLoop::find(body, is_scalar);
}

std::int64_t NestLoop::grain() const {
  constexpr std::int64_t kLongestGrain = 8192;
  const bool has_rows = !is_gathered_ && dims_.size() > 1 && dims_.back() <= kLongestGrain;
  return has_rows ? dims_.back() : 4 * kNativeWidth;
}

void NestLoop::expect(std::int64_t run_length) const {
  if (std::min(run_length, total_) >= kNativeWidth) loop_->expect(total_);
}

bool NestLoop::run(std::byte* const* values, std::int64_t begin, std::int64_t end,
                   bool is_in_place) const {
  return is_gathered_ ? run_gathered(values, begin, end, is_in_place)
                      : run_rows(values, begin, end, is_in_place);
}

bool NestLoop::run_in_place(std::byte* const* values, const OutputTile& tile) const {
  const auto [first, rows, cols, width] = tile;
  if (cols == width) return run(values, first, first + rows * cols, true);
  if (is_gathered_ || dims_.size() != 2 || dims_.back() != width) {
    for (std::int64_t at = first; at < first + rows * width; at += width) {
      if (!run(values, at, at + cols, true)) return false;
    }
    return true;
  }
  SmallScratch<std::byte*, kUsualStreams> data(streams_.size());
  const std::int64_t row = first / width;
  for (std::size_t i = 0; i < streams_.size(); ++i) {
    const std::int64_t offset = row * strides_[i][0] + (first - row * width) * strides_[i][1];
    data.data()[i] = values[streams_[i].value] + offset * streams_[i].size;
  }
  return loop_->run(data.data(), steps_.data(), rows, cols, true);
}

bool NestLoop::run_rows(std::byte* const* values, std::int64_t begin, std::int64_t end,
                        bool is_in_place) const {
  SmallScratch<std::byte*, kUsualStreams> data(streams_.size());
  const int last = dims_.size() - 1;
  const std::int64_t width = dims_[last];
  Dims index = dims_;
  while (begin < end) {
    index[0] = begin;
    for (int axis = last; axis > 0; --axis) {
      index[axis] = index[0] % dims_[axis];
      index[0] /= dims_[axis];
    }
    for (std::size_t i = 0; i < streams_.size(); ++i) {
      std::int64_t offset = 0;
      for (int axis = 0; axis <= last; ++axis) offset += index[axis] * strides_[i][axis];
      data.data()[i] = values[streams_[i].value] + offset * streams_[i].size;
    }
    const std::int64_t cols = std::min(end - begin, width - index[last]);
    const std::int64_t rows =
        cols < width || last == 0
            ? 1
            : std::min((end - begin) / width, dims_[last - 1] - index[last - 1]);
    if (!loop_->run(data.data(), steps_.data(), rows, cols, is_in_place)) return false;
    begin += rows * cols;
  }
  return true;
}

bool NestLoop::run_gathered(std::byte* const* values, std::int64_t begin, std::int64_t end,
                            bool is_in_place) const {
  const std::int64_t tile = std::min(kGatheredTile, end - begin);
  const auto room = [&](const Stream& stream) {
    constexpr auto kAlignment = static_cast<std::int64_t>(kBlockAlignment);
    return stream.is_copied
               ? ceil_div((tile + stream.period) * stream.size, kAlignment) * kAlignment
               : 0;
  };
  std::int64_t bytes = 0;
  for (const Stream& stream : streams_) bytes += room(stream);
  SmallScratch<std::byte, 4 * kGatheredTile * sizeof(float)> copies(bytes);
  SmallScratch<std::byte*, kUsualStreams> data(streams_.size());

  for (std::int64_t first = begin; first < end; first += tile) {
    const std::int64_t count = std::min(tile, end - first);
    std::byte* copy = copies.data();
    for (std::size_t i = 0; i < streams_.size(); copy += room(streams_[i++])) {
      const Stream& stream = streams_[i];
      std::byte* source = values[stream.value];
      if (!stream.is_copied) {
        data.data()[i] = source + first * strides_[i].back() * stream.size;
      } else if (stream.period == 0) {
        gather_strided(stream.dtype, source, dims_, strides_[i], first, first + count, copy);
        data.data()[i] = copy;
      } else {
        if (first == begin) {
          gather_strided(stream.dtype, source, dims_, strides_[i], 0, stream.period, copy);
          repeat_bytes(copy, stream.period * stream.size, (tile + stream.period) * stream.size);
        }
        data.data()[i] = copy + first % stream.period * stream.size;
      }
    }
    if (!loop_->run(data.data(), steps_.data(), 1, count, is_in_place)) return false;
  }
  return true;
}

}  // namespace headrace::cpu
