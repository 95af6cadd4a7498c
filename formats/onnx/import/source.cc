#include "formats/onnx/import/source.h"

#include "formats/onnx/dtypes.h"
#include "formats/onnx/import/scope.h"
#include "formats/onnx/tensors.h"

namespace headrace::onnx::importing {

Source::Source(Scope& scope, const proto::Node& node, bool trusts_declared_ranks)
    : scope_(scope),
      node_(node),
      opset_(scope.opset_of(node)),
      attributes_(scope.attributes_of(node)),
      is_input_read_(node.input_size()) {
  for (const std::string& name : node.input()) {
    std::optional<Expr>& input = inputs_.emplace_back();
    if (scope.is_left_out(name)) continue;
    input = scope.find(name);
    const proto::ValueInfo* declared = scope.declaration_of(name);
    if (!trusts_declared_ranks || !declared || input->shape().has_rank()) continue;
    const Shape shape = read_value_info(*declared).type.shape;
    if (shape.has_rank()) input = with_rank(*input, shape.rank());
  }
}

Exprs Source::lowered_by(const Lowering& lowering) {
  Outputs outputs = lowering(*this);
  for (const auto& entry : attributes_) {
    if (!read_attributes_.contains(entry.first))
      unsupported(fmt::format("attribute {}", entry.first));
  }
  for (int i = 0; i < input_count(); ++i) {
    if (inputs_[i] && !is_input_read_[i]) unsupported(fmt::format("input {}", i));
  }
  for (int i = static_cast<int>(outputs.size()); i < output_count(); ++i) {
    if (has_output(i)) unsupported(fmt::format("output {}", i));
  }
  return outputs;
}

Canvas& Source::canvas() const { return scope_.canvas(); }
Builder& Source::builder() const { return scope_.canvas().builder(); }
const std::string& Source::op() const { return node_.op_type(); }
int Source::output_count() const { return node_.output_size(); }
bool Source::has_output(int output) const {
  return output < output_count() && !node_.output(output).empty();
}

std::optional<Expr> Source::optional(int input) {
  if (input >= input_count()) return std::nullopt;
  is_input_read_[input] = true;
  return inputs_[input];
}

Expr Source::operator[](int input) {
  if (const std::optional<Expr> given = optional(input)) return *given;
  reject("its input {} is missing", input);
}

Exprs Source::inputs(int first) {
  Exprs all;
  for (int i = first; i < input_count(); ++i) all.push_back((*this)[i]);
  return all;
}

const proto::Attribute* Source::take(std::string_view name) {
  const auto found = attributes_.find(name);
  if (found == attributes_.end()) return nullptr;
  read_attributes_.emplace(name);
  return found->second;
}

const proto::Attribute* Source::take(std::string_view name, int kind, bool is_required) {
  const proto::Attribute* const attribute = take(name);
  if (!attribute && is_required) reject("attribute '{}' is missing", name);
  if (attribute && attribute->type() != kind) {
    reject("attribute '{}' is {}, but must be {}", name,
           proto::Attribute::Kind_Name(attribute->type()),
           proto::Attribute::Kind_Name(static_cast<proto::Attribute::Kind>(kind)));
  }
  return attribute;
}

std::int64_t Source::integer(std::string_view name, std::optional<std::int64_t> usual) {
  const proto::Attribute* const attribute = take(name, proto::Attribute::INT, !usual);
  return attribute ? attribute->i() : usual.value();
}

float Source::real(std::string_view name, std::optional<float> usual) {
  const proto::Attribute* const attribute = take(name, proto::Attribute::FLOAT, !usual);
  return attribute ? attribute->f() : usual.value();
}

std::string Source::text(std::string_view name, std::optional<std::string> usual) {
  const proto::Attribute* const attribute = take(name, proto::Attribute::STRING, !usual);
  return attribute ? attribute->s() : usual.value();
}

std::string Source::choice(std::string_view name, std::initializer_list<std::string_view> choices) {
  std::string given = text(name, std::string(*choices.begin()));
  if (std::ranges::count(choices, given) == 0) unsupported(fmt::format("{}={}", name, given));
  return given;
}

DType Source::dtype(std::string_view name, std::optional<DType> usual) {
  const std::int64_t number = integer(name, usual ? std::optional(0) : std::nullopt);
  return number == 0 && usual ? *usual : supported_dtype(number);
}

Tensor Source::tensor(std::string_view name) {
  Context& context = canvas().context();
  if (name.starts_with("sparse"))
    return context.tensor(take(name, proto::Attribute::SPARSE_TENSOR, true)->sparse_tensor());
  return context.tensor(take(name, proto::Attribute::TENSOR, true)->t());
}

const proto::Graph& Source::graph(std::string_view name) {
  return take(name, proto::Attribute::GRAPH, true)->g();
}

std::vector<std::int64_t> Source::integers(std::string_view name) {
  const proto::Attribute* const attribute = take(name, proto::Attribute::INTS, false);
  if (!attribute) return {};
  return {attribute->ints().begin(), attribute->ints().end()};
}

std::vector<float> Source::reals(std::string_view name) {
  const proto::Attribute* const attribute = take(name, proto::Attribute::FLOATS, false);
  if (!attribute) return {};
  return {attribute->floats().begin(), attribute->floats().end()};
}

std::vector<std::string> Source::texts(std::string_view name) {
  const proto::Attribute* const attribute = take(name, proto::Attribute::STRINGS, false);
  if (!attribute) return {};
  return {attribute->strings().begin(), attribute->strings().end()};
}

std::optional<Expr> Source::integers_or_input(std::string_view name, int input) {
  if (has(name)) return builder().constant(Tensor::of(integers(name)));
  const std::optional<Expr> given = optional(input);
  if (!given) return std::nullopt;
  return cast_to(given->shape().rank() == 1 ? *given : flatten(*given), DType::kInt64);
}

}  // namespace headrace::onnx::importing
