#pragma once

#include <functional>
#include <optional>
#include <set>

#include "core/dispatch.h"
#include "formats/onnx/import/exprs.h"

namespace headrace::onnx::proto {
class Attribute;
class Graph;
class Node;
}  // namespace headrace::onnx::proto

namespace headrace::onnx::importing {

class Canvas;
class Scope;
class Source;

/// A value for each output of a node, or for its first few.
struct Outputs : Exprs {
  using Exprs::Exprs;
  Outputs(Expr only) : Exprs{only} {}
  Outputs(Exprs all) : Exprs(std::move(all)) {}
};

/// Spells a node in our ops. It throws kUnimplemented, with a few words, for one that it cannot.
using Lowering = std::function<Outputs(Source&)>;

[[noreturn]] inline void unsupported(std::string_view what) {
  fail(ErrorCode::kUnimplemented, "{}", what);
}

/// An ONNX node, as a lowering reads it. An input or attribute that it does not read is refused.
class Source {
 public:
  Source(Scope& scope, const proto::Node& node, bool trusts_declared_ranks);

  Exprs lowered_by(const Lowering& lowering);

  Scope& scope() const { return scope_; }
  Canvas& canvas() const;
  Builder& builder() const;
  const std::string& op() const;
  std::int64_t opset() const { return opset_; }

  int input_count() const { return static_cast<int>(inputs_.size()); }
  /// Throws if the input is left out.
  Expr operator[](int input);
  std::optional<Expr> optional(int input);
  Exprs inputs(int first = 0);

  int output_count() const;
  bool has_output(int output) const;

  bool has(std::string_view name) const { return attributes_.contains(name); }
  /// For an attribute that cannot change the result of what we do support.
  void ignore(std::string_view name) { take(name); }

  // Without a default, these throw if the attribute is missing.
  std::int64_t integer(std::string_view name, std::optional<std::int64_t> usual = {});
  bool flag(std::string_view name, bool usual = false) { return integer(name, usual) != 0; }
  float real(std::string_view name, std::optional<float> usual = {});
  std::string text(std::string_view name, std::optional<std::string> usual = {});
  /// The text, which must be one of `choices`. The first is the default.
  std::string choice(std::string_view name, std::initializer_list<std::string_view> choices);
  DType dtype(std::string_view name, std::optional<DType> usual = {});
  Tensor tensor(std::string_view name);
  const proto::Graph& graph(std::string_view name);
  // These are empty if it is missing.
  std::vector<std::int64_t> integers(std::string_view name);
  std::vector<float> reals(std::string_view name);
  std::vector<std::string> texts(std::string_view name);

  /// What was an attribute in old opsets and is an input in new ones, as an int64 vector.
  std::optional<Expr> integers_or_input(std::string_view name, int input);

 private:
  const proto::Attribute* take(std::string_view name);
  /// Null if it is missing and need not be there. Throws if it is of another kind.
  const proto::Attribute* take(std::string_view name, int kind, bool is_required);

  Scope& scope_;
  const proto::Node& node_;
  std::int64_t opset_;
  std::vector<std::optional<Expr>> inputs_;
  std::map<std::string, const proto::Attribute*, std::less<>> attributes_;
  std::vector<bool> is_input_read_;
  std::set<std::string, std::less<>> read_attributes_;
};

}  // namespace headrace::onnx::importing
