#include "datasets/dataset_facts.h"

#include <headrace/analysis.h>
#include <headrace/stages.h>

#include "datasets/closure.h"
#include "datasets/dataset.h"
#include "ops/data/dataset_attrs.h"
#include "ops/runtime/random_streams.h"

namespace headrace {
namespace {

using Count = std::optional<std::int64_t>;
using CountRule = std::function<Count(const KernelContext&)>;
constexpr std::int64_t kEndless = DatasetFacts::kEndless;
/// On a source that stands for stages which TensorFlow runs, the cardinality that it gave for them.
constexpr const char* kStatedCountAttr = "_cardinality";

Count count_of_input(const KernelContext& context, int input = 0) {
  return dataset_of(context.input(input))->facts().cardinality;
}

std::int64_t integer_input(const KernelContext& context, int input) {
  return context.input(input).item<std::int64_t>();
}

/// For a stage with one input dataset, where `rule` takes and gives a finite count.
template <class Rule>
CountRule from_finite_count(Rule rule) {
  return [rule](const KernelContext& context) -> Count {
    const Count count = count_of_input(context);
    return count && *count != kEndless ? rule(context, *count) : count;
  };
}

Count multiplied(Count count, std::int64_t times) {
  if (!count) return count;
  return times > 0 && *count > kEndless / times ? kEndless : *count * times;
}

Count count_of_range(const KernelContext& context) {
  return std::min<std::uint64_t>(
      kEndless,
      range_count(integer_input(context, 0), integer_input(context, 1), integer_input(context, 2)));
}

Count count_of_take(const KernelContext& context) {
  const Count count = count_of_input(context);
  const std::int64_t most = integer_input(context, 1);
  return count && most >= 0 ? std::min(*count, most) : count;
}

Count count_of_repeat(const KernelContext& context) {
  const Count count = count_of_input(context);
  const std::int64_t times = integer_input(context, 1);
  if (times == 0 || count == 0) return 0;
  return times < 0 ? kEndless : multiplied(count, times);
}

Count count_of_zip(const KernelContext& context) {
  std::int64_t least = kEndless;
  for (int i = 0; i < context.input_count(); ++i) {
    const Count count = count_of_input(context, i);
    if (!count) return std::nullopt;
    least = std::min(least, *count);
  }
  return least;
}

Count count_of_concatenation(const KernelContext& context) {
  const Count first = count_of_input(context, 0);
  const Count second = count_of_input(context, 1);
  if (first == kEndless || second == kEndless) return kEndless;
  if (!first || !second) return std::nullopt;
  return *first + std::min(*second, kEndless - *first);
}

std::int64_t count_of_windows(const KernelContext& context, std::int64_t count) {
  const std::int64_t gaps = context.input(4).item<bool>() ? integer_input(context, 1) - 1 : 0;
  const std::int64_t stride = integer_input(context, 3);
  if (count == 0 || gaps > (count - 1) / stride) return 0;
  return (count - 1 - gaps * stride) / integer_input(context, 2) + 1;
}

Count count_of_repeated_shuffle(const KernelContext& context) {
  constexpr int kTimesInput = 4;
  const std::int64_t times = integer_input(context, kTimesInput);
  return times < 0 ? kEndless : multiplied(count_of_input(context), times);
}

/// For a stage whose count is unknown, unless one of its inputs from `first` up to `end` is
/// endless.
CountRule endless_with_inputs(int first, int end) {
  return [first, end](const KernelContext& context) -> Count {
    for (int i = first; i < end; ++i) {
      if (count_of_input(context, i) == kEndless) return kEndless;
    }
    return std::nullopt;
  };
}

CountRule count_of_rows(const Node& unbatch) {
  for (const Type& type : element_types(*unbatch.inputs[0].node).value_or(std::vector<Type>())) {
    if (type.shape.rank() <= 0 || type.shape[0] <= 0) continue;
    return [rows = type.shape[0]](const KernelContext& context) {
      return multiplied(count_of_input(context), rows);
    };
  }
  return endless_with_inputs(0, 1);
}

CountRule count_of_batches(const Node& node) {
  const std::vector<ArgDef>& args = node.def->inputs;
  const auto size = std::ranges::find(args, "batch_size", &ArgDef::name);
  const auto size_input = static_cast<int>(
      size == args.begin() + 1 ? 1 : std::ssize(node.inputs) - (args.end() - size));
  return from_finite_count([size_input, may_drop = args.back().name == "drop_remainder"](
                               const KernelContext& context, std::int64_t count) {
    const std::int64_t rows = integer_input(context, size_input);
    const bool drops = may_drop && context.input(context.input_count() - 1).item<bool>();
    return count / rows + (drops || count % rows == 0 ? 0 : 1);
  });
}

/// Empty for a stage whose count depends on its elements.
CountRule count_rule_of(const KernelSetup& setup) {
  const Node& node = setup.node;
  const std::string& op = node.op == kVectorizedOp ? node.attr<std::string>("stage") : node.op;
  if (node.attrs.contains(kStatedCountAttr)) {
    const auto count = node.attr<std::int64_t>(kStatedCountAttr);
    return [count](const KernelContext& /*context*/) { return count < 0 ? kEndless : count; };
  }
  if (op == "TensorDataset") return [](const KernelContext& /*context*/) { return 1; };
  if (op == "TensorSliceDataset")
    return [](const KernelContext& context) { return context.input(0).shape()[0]; };
  if (is_random_source(node)) return [](const KernelContext& /*context*/) { return kEndless; };
  if (op == "ListDataset") {
    return [width = DeclaredElement(node).types().size()](const KernelContext& context) {
      return context.input_count() / static_cast<std::int64_t>(width);
    };
  }
  if (op == "WindowDataset") return from_finite_count(count_of_windows);
  if (op == "RangeDataset") return count_of_range;
  if (op == "TakeDataset") return count_of_take;
  if (op == "RepeatDataset") return count_of_repeat;
  if (op == "ZipDataset") return count_of_zip;
  if (op == "ConcatenateDataset") return count_of_concatenation;
  if (op.starts_with("ShuffleAndRepeatDataset")) return count_of_repeated_shuffle;
  if (op.ends_with("UnbatchDataset")) return count_of_rows(node);
  if (op.ends_with("DirectedInterleaveDataset"))
    return endless_with_inputs(1, static_cast<int>(node.inputs.size()));
  if (op.ends_with("GroupByWindowDataset") || op.starts_with("ParallelInterleaveDatasetV"))
    return endless_with_inputs(0, 1);
  if (op == "AssertCardinalityDataset") {
    return [](const KernelContext& context) {
      return integer_input(context, 1) < 0 ? kEndless : integer_input(context, 1);
    };
  }
  if (op == "SkipDataset") {
    return from_finite_count([](const KernelContext& context, std::int64_t count) {
      const std::int64_t skipped = integer_input(context, 1);
      return skipped < 0 ? 0 : count - std::min(count, skipped);
    });
  }
  if (op == "ShardDataset") {
    const Dealing dealing = dealing_of(node).value_or(Dealing());
    if (dealing.keeps_turn) return {};  // its epochs differ in length
    return from_finite_count([dealing](const KernelContext& context, std::int64_t count) {
      return dealing.share_of(count, integer_input(context, 1), integer_input(context, 2));
    });
  }
  const bool has_function = node.attrs.contains("f");
  if (has_function && mapping_closure(setup).may_end_its_stage) return {};
  if (std::ranges::count(node.def->inputs, "batch_size", &ArgDef::name) > 0)
    return count_of_batches(node);
  if (op == "MapDataset" || is_parallel_map(node) || op.ends_with("ScanDataset") ||
      op.find("ParseExampleDataset") != std::string::npos || op == "PrefetchDataset" ||
      op.starts_with("ShuffleDataset") || is_cache(node))
    return [](const KernelContext& context) { return count_of_input(context); };
  return {};
}

/// A node with a token calls Python.
bool may_vary(const Node& node) {
  return draws_orders(node) || is_random_op(node) || node.attrs.contains("token") ||
         uses_outside_state(node);
}

}  // namespace

bool uses_outside_state(const Node& node) {
  const auto names = [&](std::string_view part) { return node.op.find(part) != std::string::npos; };
  return names("Variable") || names("Resource") || names("Rng") || names("Iterator") ||
         names("Queue");
}

bool reaches_node(const FunctionRef& function, FunctionRuntime& functions,
                  bool (*accepts)(const Node&)) {
  std::set<std::string> seen = {function.name};
  for (std::vector pending = {function.name}; !pending.empty();) {
    const Graph& body = functions.body({pending.back()});
    pending.pop_back();
    for (const Node* node : anchors_of(body)) {
      if (accepts(*node)) return true;
    }
    for (const Node* node : callers_in(body)) {
      for (const std::string& callee : called_functions(*node)) {
        if (seen.insert(callee).second) pending.push_back(callee);
      }
    }
  }
  return false;
}

std::uint64_t range_count(std::int64_t start, std::int64_t stop, std::int64_t step) {
  if (step > 0 ? start >= stop : start <= stop) return 0;
  const auto span = static_cast<std::uint64_t>(step > 0 ? stop - start : start - stop);
  return (span - 1) / static_cast<std::uint64_t>(step > 0 ? step : -step) + 1;
}

std::function<DatasetFacts(const KernelContext&)> dataset_facts_for(const KernelSetup& setup) {
  const bool draws =
      draws_orders(setup.node) ||
      std::ranges::any_of(called_functions(setup.node), [&](const std::string& name) {
        return setup.functions.prepare({name})->draws_in_order();
      });
  const bool varies =
      may_vary(setup.node) ||
      std::ranges::any_of(called_functions(setup.node), [&](const std::string& name) {
        return reaches_node({name}, setup.functions, may_vary);
      });
  return [draws, varies, site = site_of(setup.node).value_or(0),
          count_rule = count_rule_of(setup)](const KernelContext& context) {
    DatasetFacts facts{count_rule ? count_rule(context) : std::nullopt, draws, {}, varies, site};
    for (int i = 0; i < context.input_count(); ++i) {
      const Tensor& input = context.input(i);
      if (!is_handle(input.dtype())) continue;
      for (const Handle& item : std::span(static_cast<const Handle*>(input.data()), input.size())) {
        const auto* dataset = dynamic_cast<const Dataset*>(item.get());
        facts.is_random |= dataset && dataset->facts().is_random;
        facts.may_vary |= dataset && dataset->facts().may_vary;
      }
      facts.handles.push_back(input.owned());
    }
    return facts;
  };
}

}  // namespace headrace
