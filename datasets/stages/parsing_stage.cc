#include <map>
#include <numeric>

#include <headrace/graph.h>
#include <headrace/ops.h>

#include "core/fail.h"
#include "datasets/dataset.h"
#include "datasets/kernels.h"
#include "ops/runtime/kernel_call.h"
#include "ops/runtime/ragged.h"

// ParseExampleDataset, which runs the kernel of ParseExampleV2 on each batch of records.
namespace headrace {
namespace {

/// Where the parser puts the parts of one component.
struct ParsedComponent {
  enum class Kind : std::uint8_t { kSparse, kDense, kRagged };
  Kind kind;
  std::size_t port;
  std::size_t port_stride;
};

struct BatchParser {
  Kernel kernel;
  Components inputs;  // all but the records
  std::size_t output_count;
  std::vector<ParsedComponent> components;
  std::string label;
};

class OnCallingThread final : public Workers {
  void run(std::int64_t count, double /*total_ns*/, const Body& body,
           Cancellation& /*cancellation*/) override {
    body(0, count);
  }
};

class ParsedBatches final : public Iterator {
 public:
  ParsedBatches(std::unique_ptr<Iterator> input, BatchParser parser)
      : input_(std::move(input)),
        parser_(std::move(parser)),
        inputs_(1 + parser_.inputs.size()),
        input_order_(inputs_.size()),
        outputs_(parser_.output_count) {
    std::iota(input_order_.begin(), input_order_.end(), 0);
    for (std::size_t i = 1; i < inputs_.size(); ++i) inputs_[i].value = &parser_.inputs[i - 1];
  }

 private:
  bool read(Components& element, Cancellation& cancellation) override {
    if (!input_->next(records_, cancellation)) return false;
    try {
      parse(cancellation);
    } catch (...) {
      rethrow_in(parser_.label);
    }
    element.resize(parser_.components.size());
    for (std::size_t i = 0; i < element.size(); ++i) element[i] = take(parser_.components[i]);
    return true;
  }
  void restart() override { input_->rewind(); }
  void transfer_own(Archive& archive) override { archive(*input_); }

  void parse(Cancellation& cancellation) {
    if (records_.size() != 1 || records_[0].rank() != 1) reject("it needs vectors of strings");
    inputs_[0].value = records_.data();
    KernelContext context =
        Contexts::on(inputs_.data(), input_order_, outputs_.data(), workers_, cancellation);
    parser_.kernel(context);
  }

  Tensor take(const ParsedComponent& component) {
    const auto part = [&](std::size_t i) {
      return std::move(outputs_[component.port + i * component.port_stride].owned);
    };
    if (component.kind == ParsedComponent::Kind::kDense) return part(0);
    if (component.kind == ParsedComponent::Kind::kRagged)
      return Tensor::holding(DType::kVariant,
                             pack_ragged({{cast(part(1), DType::kInt64)}, part(0)}));
    Tensor packed(DType::kVariant, {3});
    pack_sparse({part(0), part(1), part(2)}, static_cast<Handle*>(packed.mutable_data()));
    return packed;
  }

  std::unique_ptr<Iterator> input_;
  BatchParser parser_;
  std::vector<Slot> inputs_;
  std::vector<int> input_order_;
  std::vector<Slot> outputs_;
  OnCallingThread workers_;
  Components records_;
};

/// It has no defaults among its inputs yet.
BatchParser batch_parser(const Device& device, const KernelSetup& setup) {
  using Kind = ParsedComponent::Kind;
  const Node& stage = setup.node;
  Components inputs = {Tensor(DType::kString, {0})};  // the records have no names
  std::map<std::string, ParsedComponent> by_key;      // the order of an element's components
  std::size_t port = 0;
  for (const auto& [attr, kind, parts] :
       {std::tuple("sparse_keys", Kind::kSparse, 3), std::tuple("dense_keys", Kind::kDense, 1),
        std::tuple("ragged_keys", Kind::kRagged, 2)}) {
    const auto keys = stage.list_attr<std::string>(attr);
    inputs.push_back(Tensor::of(keys));
    for (std::size_t i = 0; i < keys.size(); ++i) by_key[keys[i]] = {kind, port + i, keys.size()};
    port += parts * keys.size();
  }

  Graph graph(op_registry());
  const auto placeholder = [&](DType dtype) {
    return graph.add({"Placeholder", {}, {{"dtype", dtype}}}).output();
  };
  NodeSpec spec{"ParseExampleV2", {placeholder(DType::kString)}, stage.attrs};
  for (const Tensor& input : inputs)
    spec.inputs.push_back(graph.add({"Const", {}, {{"value", input}}}).output());
  for (const DType dtype : stage.list_attr<DType>("Tdense"))
    spec.inputs.push_back(placeholder(dtype));
  spec.attrs.insert_or_assign("num_sparse", inputs[1].size());
  const Node& parser = graph.add(std::move(spec));
  if (parser.outputs.size() != port) reject("its keys and its types differ in number");
  BatchParser result{device.make_kernel({parser, setup.resources, setup.functions}),
                     std::move(inputs),
                     port,
                     {},
                     stage.describe()};
  for (const auto& [key, component] : by_key) result.components.push_back(component);
  return result;
}

}  // namespace

void add_parsing_stage_kernels(Device& device) {
  const auto make = [&device](const KernelSetup& setup) -> DatasetKernel {
    return [common = batch_parser(device, setup)](const KernelContext& context) {
      BatchParser parser = common;
      for (Tensor& fallback : owned_inputs(context, 2, context.input_count() - 2))
        parser.inputs.push_back(std::move(fallback));
      return make_stage<ParsedBatches>(context, true, parser);
    };
  };
  for (const char* op :
       {"ParseExampleDataset", "ParseExampleDatasetV2", "ExperimentalParseExampleDataset"})
    add_dataset(device, op, make);
}

}  // namespace headrace
