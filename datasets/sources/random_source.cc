#include "datasets/dataset.h"
#include "datasets/kernels.h"
#include "datasets/stages/shuffle_orders.h"

namespace headrace {
namespace {

class RandomWords final : public Iterator {
 public:
  explicit RandomWords(std::shared_ptr<const ShuffleOrders> orders)
      : orders_(std::move(orders)), words_(orders_->next()) {}
  bool has_blocks() const override { return true; }

 private:
  bool read(Components& element, Cancellation& /*cancellation*/) override {
    write(element, {});
    return true;
  }
  std::int64_t read_block(Components& block, std::int64_t most,
                          Cancellation& /*cancellation*/) override {
    const std::int64_t rows = std::min(most, kMostBlockBytes / 8);
    write(block, {rows});
    return rows;
  }
  void restart() override { words_ = orders_->next(); }
  void transfer_own(Archive& archive) override { archive(words_); }

  void write(Components& components, const Shape& shape) {
    components.resize(1);
    components[0].reset(DType::kInt64, shape);
    for (std::int64_t& value : components[0].mutable_values<std::int64_t>()) value = words_();
  }

  std::shared_ptr<const ShuffleOrders> orders_;
  PhiloxStream words_;
};

}  // namespace

void add_random_source_kernels(Device& device) {
  for (const char* op : {"RandomDataset", "ExperimentalRandomDataset", "RandomDatasetV2"}) {
    add_dataset(device, op, [](const KernelSetup& setup) -> DatasetKernel {
      return [orders_for = shuffle_orders_for(setup)](const KernelContext& context) {
        const std::shared_ptr<const ShuffleOrders> orders = orders_for(context);
        Dataset source = make_source<RandomWords>(orders);
        source.history = orders->history();
        return source;
      };
    });
  }
}

}  // namespace headrace
