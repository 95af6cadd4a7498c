#include <deque>

#include "core/fail.h"
#include "datasets/forwarder.h"
#include "datasets/kernels.h"
#include "datasets/sources/list_source.h"

namespace headrace {
namespace {

struct WindowSizes {
  std::int64_t span;  // from a window's first element to its last
  std::int64_t shift;
  std::int64_t stride;
  bool drops_remainder;
};

/// Gives a dataset for each component. An error spoils each window that its element is in.
class Windows final : public Iterator {
 public:
  Windows(std::unique_ptr<Iterator> input, WindowSizes sizes)
      : input_(std::move(input)), sizes_(sizes) {}

 private:
  bool read(Components& element, Cancellation& cancellation) override {
    while (!has_ended_ && std::ssize(held_) < sizes_.span) read_one(cancellation);
    if (held_.empty() || (sizes_.drops_remainder && std::ssize(held_) < sizes_.span)) return false;
    std::exception_ptr error;
    for (std::size_t i = 0; i < held_.size() && !error; i += sizes_.stride) error = held_[i].error;
    if (!error) write_window(element);
    const std::int64_t dropped = std::min(sizes_.shift, std::ssize(held_));
    held_.erase(held_.begin(), held_.begin() + dropped);
    to_skip_ = sizes_.shift - dropped;
    if (error) std::rethrow_exception(error);
    return true;
  }
  void restart() override {
    input_->rewind();
    held_.clear();
    to_skip_ = 0;
    has_ended_ = false;
  }
  void transfer_own(Archive& archive) override { archive(*input_, held_, to_skip_, has_ended_); }

  void read_one(Cancellation& cancellation) {
    cancellation.check(kElementNs);
    Outcome outcome;
    try {
      has_ended_ = !input_->next(outcome.element, cancellation);
    } catch (const Error& error) {
      if (!belongs_to_element(error)) throw;
      outcome.error = std::current_exception();
    }
    if (to_skip_ > 0) {
      --to_skip_;
    } else if (!has_ended_) {
      held_.push_back(std::move(outcome));
    }
  }

  void write_window(Components& window) const {
    window.resize(held_[0].element.size());
    for (std::size_t part = 0; part < window.size(); ++part) {
      Components column;
      column.reserve((held_.size() - 1) / sizes_.stride + 1);
      for (std::size_t i = 0; i < held_.size(); i += sizes_.stride) {
        if (held_[i].element.size() != window.size())
          reject("the elements of a window differ in their number of components");
        column.push_back(held_[i].element[part]);
      }
      window[part] = listed_dataset(std::move(column), 1);
    }
  }

  std::unique_ptr<Iterator> input_;
  WindowSizes sizes_;
  std::deque<Outcome> held_;
  std::int64_t to_skip_ = 0;
  bool has_ended_ = false;
};

Dataset window_dataset(const KernelContext& context) {
  const auto positive = [&](int input, const char* name) {
    const std::int64_t value = context.input(input).item<std::int64_t>();
    if (value <= 0) reject("a window's {} must be positive, not {}", name, value);
    return value;
  };
  const std::int64_t gaps = positive(1, "size") - 1;
  const std::int64_t stride = positive(3, "stride");
  const WindowSizes sizes{gaps < kNoLimit / stride ? gaps * stride + 1 : kNoLimit,
                          positive(2, "shift"), stride, context.input(4).item<bool>()};
  return make_stage<Windows>(context, true, sizes);
}

}  // namespace

void add_window_kernel(Device& device) {
  add_simple_dataset(device, "WindowDataset", window_dataset);
}

}  // namespace headrace
