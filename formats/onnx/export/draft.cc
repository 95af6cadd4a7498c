#include "formats/onnx/export/draft.h"

#include <ranges>

#include "core/fail.h"
#include "formats/onnx/dtypes.h"
#include "formats/onnx/permutations.h"
#include "formats/onnx/tensors.h"

namespace headrace::onnx::exporting {
namespace {

/// Up to this size a constant lies in the graph that uses it, where shape inference can see it.
constexpr std::int64_t kMostLocalElements = 64;

std::string claim_name(std::unordered_map<std::string, int>& taken, const std::string& base) {
  std::string name = base;
  while (!taken.emplace(name, 0).second) name = fmt::format("{}_{}", base, ++taken[base]);
  return name;
}

void set_attribute(const Attr& attr, proto::Attribute& message) {
  using Kind = proto::Attribute;
  const auto* const list = attr.get_if<Attr::List>();
  for (const Attr& item : list ? *list : Attr::List{attr}) {
    if (const auto* real = item.get_if<float>()) {
      message.set_type(list ? Kind::FLOATS : Kind::FLOAT);
      list ? message.add_floats(*real) : message.set_f(*real);
    } else if (const auto* text = item.get_if<std::string>()) {
      message.set_type(list ? Kind::STRINGS : Kind::STRING);
      list ? message.add_strings(*text) : message.set_s(*text);
    } else if (const auto* tensor = item.get_if<Tensor>()) {
      message.set_type(Kind::TENSOR);
      write_tensor(*tensor, *message.mutable_t());
    } else {
      const auto* const dtype = item.get_if<DType>();
      const auto* const flag = item.get_if<bool>();
      const auto* const integer = item.get_if<std::int64_t>();
      if (!dtype && !flag && !integer)
        reject("attribute '{}' cannot be {}", message.name(), item.kind());
      const std::int64_t number = dtype ? number_of(*dtype) : (flag ? int{*flag} : *integer);
      message.set_type(list ? Kind::INTS : Kind::INT);
      list ? message.add_ints(number) : message.set_i(number);
    }
  }
}

/// Keeps the order of the rest.
template <class Message, class Predicate>
void erase_messages_if(google::protobuf::RepeatedPtrField<Message>& messages,
                       const Predicate& is_unwanted) {
  int kept = 0;
  for (int i = 0; i < messages.size(); ++i) {
    if (!is_unwanted(messages[i])) messages.SwapElements(kept++, i);
  }
  messages.DeleteSubrange(kept, messages.size() - kept);
}

}  // namespace

Draft::Draft(const Module& module, std::int64_t opset)
    : module_(module), opset_(opset), needed_opset_(opset) {
  for (const Node* node : module.graph.nodes()) {
    for (int port = 0; port < std::ssize(node->outputs); ++port)
      names_.emplace(node->output(port).name(), 0);
  }
  for (const auto* entries : {&module.interface.inputs, &module.interface.outputs}) {
    for (const Interface::Entry& entry : *entries) names_.emplace(entry.name, 0);
  }
}

Name Draft::fresh_name(const std::string& base) { return claim_name(names_, base); }

std::string Draft::fresh_node_name(const std::string& base) {
  check_node_count(std::ssize(node_names_));
  return claim_name(node_names_, base);
}

Name Draft::weights(const Tensor& tensor, const Dims& permutation, const std::string& base) {
  std::vector<std::int64_t> numbers(tensor.shape().begin(), tensor.shape().end());
  numbers.insert(numbers.end(), permutation.begin(), permutation.end());
  numbers.push_back(tensor.rank());
  auto& [source, name] = weights_[{tensor.data(), numbers}];
  if (name.empty()) {
    source = tensor;
    name = fresh_name(base);
    initializers[name] = permutation.empty() ? tensor : transposed_tensor(tensor, permutation);
  }
  return name;
}

proto::Node& Sheet::add(const Node& source, const std::string& op, const Names& inputs,
                        const Attrs& attrs, int outputs) {
  proto::Node& node = *graph_.add_node();
  node.set_op_type(op);
  node.set_name(
      draft_.fresh_node_name(source.origins.size() == 1 ? source.origins[0] : source.name));
  for (const Name& input : inputs) node.add_input(input);
  while (node.input_size() > 0 && node.input().rbegin()->empty())
    node.mutable_input()->RemoveLast();
  for (int i = 0; i < outputs; ++i) node.add_output(draft_.fresh_name(source.name + "/" + op));
  for (const auto& [name, attr] : attrs) {
    if (attr == Attr(Attr::List())) continue;
    proto::Attribute& message = *node.add_attribute();
    message.set_name(name);
    set_attribute(attr, message);
  }
  return node;
}

Name Sheet::constant(const Tensor& tensor, const std::string& base) {
  if (tensor.size() > kMostLocalElements) return draft_.weights(tensor, {}, base);
  Name& name = small_constants_[tensor];
  if (name.empty()) {
    proto::Tensor& initializer = *graph_.add_initializer();
    initializer.set_name(name = draft_.fresh_name(base));
    write_tensor(tensor, initializer);
  }
  return name;
}

Name Sheet::in_layout(const Node& source, const Wire& wire, const Dims& layout) {
  Dims permutation = layout.empty() ? wire.layout : inverse_of(layout);
  if (!layout.empty() && !wire.layout.empty()) permutation = followed_by(wire.layout, permutation);
  if (std::ranges::is_sorted(permutation)) permutation = {};
  if (const Tensor& tensor = wire.constant; tensor.has_value()) {
    if (tensor.size() > kMostLocalElements)
      return draft_.weights(tensor, permutation, source.name + "/weights");
    return constant(permutation.empty() ? tensor : transposed_tensor(tensor, permutation),
                    source.name + "/constant");
  }
  if (permutation.empty()) return wire.name;
  const std::vector<std::int64_t> axes(permutation.begin(), permutation.end());
  Name& name = transposed_[{wire.name, axes}];
  if (name.empty()) name = add(source, "Transpose", {wire.name}, {{"perm", axes}}).output(0);
  return name;
}

void Sheet::add_output(const Node& source, const Wire& wire, const Type& type) {
  const Name name = add(source, "Identity", {in_layout(source, wire, {})}).output(0);
  proto::ValueInfo& output = *graph_.add_output();
  is_handle(type.dtype) || type.dtype == DType::kUnknown ? output.set_name(name)
                                                         : write_value_info({name, type}, output);
}

void prune(proto::Graph& graph, std::set<Name>& used) {
  const auto is_used = [&](const Name& name) { return !name.empty() && used.contains(name); };
  for (const proto::ValueInfo& output : graph.output()) used.insert(output.name());
  for (proto::Node& node : std::views::reverse(*graph.mutable_node())) {
    if (std::ranges::none_of(node.output(), is_used)) continue;
    used.insert(node.input().begin(), node.input().end());
    for (proto::Attribute& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) prune(*attribute.mutable_g(), used);
    }
  }
  erase_messages_if(*graph.mutable_node(), [&](const proto::Node& node) {
    return std::ranges::none_of(node.output(), is_used);
  });
  erase_messages_if(*graph.mutable_initializer(),
                    [&](const proto::Tensor& tensor) { return !is_used(tensor.name()); });
}

void rename_values(proto::Graph& graph, const std::map<Name, Name>& new_names) {
  for (proto::Node& node : *graph.mutable_node()) {
    for (auto* names : {node.mutable_input(), node.mutable_output()}) {
      for (Name& name : *names) {
        if (const auto found = new_names.find(name); found != new_names.end()) name = found->second;
      }
    }
    for (proto::Attribute& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) rename_values(*attribute.mutable_g(), new_names);
    }
  }
}

}  // namespace headrace::onnx::exporting
