#include <headrace/shape_rules.h>

#include "ops/cpu/base/kernels.h"
#include "ops/cpu/data/example_parser.h"

// The parsers of Examples differ only in where they get their keys, names and defaults.
namespace headrace::cpu {

void add_serialized_tensor_kernels(Device& device);

namespace {

using Strings = std::span<const std::string>;

Kernel make_parse_example(const KernelSetup& setup) {
  const Node& node = setup.node;
  const FeatureGroup group = feature_groups(node)[0];
  const bool is_single = node.op == "ParseSingleExample";
  return [source = is_single ? FeatureSource(node, group, "")
                             : FeatureSource(node, group, 2, node.op == "ParseExampleV2"),
          first_default = static_cast<int>(node.inputs.size() - group.dense.size()),
          is_single](KernelContext& context) {
    std::optional<FeatureSet> storage;
    parse_examples(context, source.get(context, storage), first_default,
                   is_single ? Strings() : context.input(1).values<std::string>());
  };
}

/// For each dense feature list, whether its key is among `keys`.
Tensor missing_flags(const FeatureSet& lists, Strings keys) {
  std::vector<bool> is_listed(lists.keys.size() + 1);
  for (const std::string& key : keys) is_listed[lists.find(key)] = true;
  std::vector<bool> flags;
  for (std::size_t i = 0; i < lists.specs.size(); ++i) {
    if (lists.specs[i].is_dense()) flags.push_back(is_listed[i]);
  }
  return Tensor::of(flags);
}

struct SequenceParser {
  void operator()(KernelContext& context) const {
    std::optional<FeatureSet> context_storage;
    std::optional<FeatureSet> list_storage;
    const FeatureSet& lists = list_source.get(context, list_storage);
    const Strings names = context.input(names_input).values<std::string>();
    parse_examples(context, context_source.get(context, context_storage), first_default, names);
    const Tensor flags = may_be_missing(context, lists);
    parse_feature_lists(context, lists, flags.values<bool>(), names);
  }

  FeatureSource context_source;
  FeatureSource list_source;
  int first_default;
  int names_input;
  std::function<Tensor(const KernelContext&, const FeatureSet&)> may_be_missing;
};

Kernel make_parse_sequence(const KernelSetup& setup) {
  const Node& node = setup.node;
  const std::vector<FeatureGroup> groups = feature_groups(node);
  const auto keys = node.list_attr<std::string>("feature_list_dense_missing_assumed_empty");
  return SequenceParser{{node, groups[0], "context_"},
                        {node, groups[1], "feature_list_"},
                        2,
                        1,
                        [keys](const KernelContext& /*context*/, const FeatureSet& lists) {
                          return missing_flags(lists, keys);
                        }};
}

Kernel make_parse_sequence_v2(const KernelSetup& setup) {
  const Node& node = setup.node;
  const std::vector<FeatureGroup> groups = feature_groups(node);
  return SequenceParser{
      {node, groups[0], 2, true},
      {node, groups[1], 5, true},
      9,
      1,
      [](const KernelContext& context, const FeatureSet& /*lists*/) { return context.input(8); }};
}

Kernel make_parse_single_sequence(const KernelSetup& setup) {
  const Node& node = setup.node;
  const std::vector<FeatureGroup> groups = feature_groups(node);
  const auto last = static_cast<int>(node.inputs.size()) - 1;
  return SequenceParser{
      {node, groups[0], 2, false},
      {node, groups[1], static_cast<int>(2 + groups[0].sparse.size() + groups[0].dense.size()),
       false},
      last - static_cast<int>(groups[0].dense.size()),
      last,
      [](const KernelContext& context, const FeatureSet& lists) {
        require_rank(context.input(0).shape(), 0, "the example");
        return missing_flags(lists, context.input(1).values<std::string>());
      }};
}

}  // namespace

void add_example_kernels(Device& device) {
  for (const char* op : {"ParseExample", "ParseExampleV2", "ParseSingleExample"})
    device.add(op, make_parse_example);
  device.add("ParseSequenceExample", make_parse_sequence);
  device.add("ParseSequenceExampleV2", make_parse_sequence_v2);
  device.add("ParseSingleSequenceExample", make_parse_single_sequence);
  add_serialized_tensor_kernels(device);
}

}  // namespace headrace::cpu
