#pragma once

#include <functional>
#include <optional>
#include <set>

#include <headrace/builder.h>
#include <headrace/symbolic_shapes.h>

#include "formats/onnx/import/context.h"

namespace headrace::onnx::importing {

using Exprs = std::vector<Expr>;

/// What is known of a value. A sequence is a TensorList, whose own type says nothing of its items.
struct Kind {
  Type type;
  DType item_dtype = DType::kUnknown;
  std::optional<Shape> item_shape = {};  // none while it can have no items

  /// What holds of a value of either kind. Throws if their dtypes differ.
  Kind or_else(const Kind& other) const;
  bool operator==(const Kind& other) const = default;
};

/// One of our graphs, while it is being built.
class Canvas {
 public:
  explicit Canvas(Context& context);

  Context& context() const { return context_; }
  Builder& builder() { return builder_; }
  const Graph& graph() const { return scratch_.graph; }
  SymbolicShapes& symbolic() { return symbolic_; }

  /// Unlike the Builder, this takes ops that we lack.
  Expr add(NodeSpec spec) { return {builder_, scratch_.graph.add(std::move(spec)).output()}; }

  Kind kind_of(const Expr& value) const;
  /// Notes the items of a sequence, and returns it.
  Expr with_kind(const Expr& value, const Kind& kind);
  /// The items themselves, for a sequence of which each is a value of this graph.
  const Exprs* items_of(const Expr& sequence) const;
  void note_items(const Expr& sequence, Exprs items);

  /// Keeps a name for `name_exactly`.
  void reserve_name(const std::string& name) { reserved_.insert(name); }
  void name_exactly(const Node& node, const std::string& name);
  void name_like(const Node& node, std::string base);
  /// Names the nodes behind `value` that were added from `first_id` on, and says where they came
  /// from.
  void label(const Expr& value, int first_id, const std::string& stem, const std::string& origin);

  /// Has the value stay although nothing uses it.
  void keep(const Expr& value) { kept_.insert(&value.node()); }
  /// Without the nodes that nothing needs.
  Graph finish() &&;

  struct Drawn {
    Function function;
    std::vector<Kind> results;
  };
  /// A function, on a canvas of its own. It is not yet one of the module's.
  using Body = std::function<Exprs(Canvas&, const Exprs& arguments)>;
  Drawn draw_function(const std::vector<Kind>& parameters, const Body& body);

 private:
  using Key = std::pair<int, int>;
  static Key key_of(const Expr& value) { return {value.node().id, value.value().port}; }

  Context& context_;
  Module scratch_;
  Builder builder_;
  SymbolicShapes symbolic_;
  std::map<Key, Kind> sequences_;
  std::map<Key, Exprs> items_;
  std::set<std::string> reserved_;
  std::set<const Node*> kept_;
};

}  // namespace headrace::onnx::importing
