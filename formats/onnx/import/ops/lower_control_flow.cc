#include "formats/onnx/import/loops.h"
#include "formats/onnx/import/lowerings.h"
#include "formats/onnx/import/subgraphs.h"

namespace headrace::onnx::importing {
namespace {

/// A branch that no run could get through may never be taken, so only taking it is an error.
Canvas::Drawn failing_branch(Canvas& canvas, const std::vector<Kind>& parameters,
                             const std::vector<Kind>& results, const std::string& cause) {
  return canvas.draw_function(parameters, [&](Canvas& inner, const Exprs& /*arguments*/) {
    Builder& builder = inner.builder();
    const Expr failure = builder.op("Assert", {builder.constant(false), builder.constant(cause)});
    Exprs values;
    for (const Kind& kind : results) {
      if (kind.item_dtype != DType::kUnknown) unsupported(cause);
      // It reads from an empty tensor, so that it fails in an export too, which has no assertions.
      const Expr none =
          builder.op("Const", {}, {{"value", Tensor(kind.type.dtype, {0})}}, {failure});
      values.push_back(
          gather(none, filled(Sizes(kind.type.shape.rank(), 1), Size(0).on(builder)), 0));
    }
    return values;
  });
}

Outputs lower_if(Source& node) {
  Canvas& canvas = node.canvas();
  const std::array graphs = {&node.graph("then_branch"), &node.graph("else_branch")};
  const Subgraphs subgraphs(node.scope(), {graphs[0], graphs[1]});
  const Expr condition = as_scalar(node[0]);
  if (const auto fixed = constant_number(condition))
    return subgraphs.draw(*graphs[*fixed != 0 ? 0 : 1], canvas, subgraphs.captures());

  std::vector<Kind> parameters;
  for (const Expr& capture : subgraphs.captures()) parameters.push_back(canvas.kind_of(capture));
  std::array<std::optional<Canvas::Drawn>, 2> drawn;
  std::string cause;
  for (const int i : {0, 1}) {
    try {
      drawn[i] = canvas.draw_function(parameters, [&](Canvas& inner, const Exprs& arguments) {
        return subgraphs.draw(*graphs[i], inner, arguments);
      });
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kInvalidArgument || !cause.empty()) throw;
      cause = error.what();
    }
  }
  std::vector<Kind> results = (drawn[0] ? drawn[0] : drawn[1]).value().results;
  Attrs attrs;
  for (const int i : {0, 1}) {
    Canvas::Drawn branch =
        drawn[i] ? *std::move(drawn[i]) : failing_branch(canvas, parameters, results, cause);
    if (branch.results.size() != results.size())
      reject("its branches differ in their number of outputs");
    std::ranges::transform(results, branch.results, results.begin(), &Kind::or_else);
    attrs.emplace(i == 0 ? "then_branch" : "else_branch",
                  canvas.context().module().add_function(i == 0 ? "then" : "else",
                                                         std::move(branch.function)));
  }
  std::vector<DType> dtypes;
  std::vector<Shape> shapes;
  for (const Kind& kind : results) {
    dtypes.push_back(kind.type.dtype);
    shapes.push_back(kind.type.shape);
  }
  attrs.insert({{"Tout", dtypes}, {"output_shapes", shapes}});
  Exprs inputs = subgraphs.captures();
  inputs.insert(inputs.begin(), condition);
  const Expr chosen = op("If", inputs, attrs);
  Outputs outputs;
  for (int port = 0; port < std::ssize(results); ++port)
    outputs.push_back(canvas.with_kind(chosen[port], results[port]));
  return outputs;
}

/// How many of a body's outputs are stacked, where the first `others` are not.
std::int64_t stacked_outputs(const proto::Graph& body, std::int64_t others) {
  if (body.output_size() < others)
    reject("its body has {} outputs, but needs at least {}", body.output_size(), others);
  return body.output_size() - others;
}

Outputs lower_loop(Source& node) {
  const proto::Graph& body = node.graph("body");
  const Subgraphs subgraphs(node.scope(), {&body});
  const Exprs carried = node.inputs(2);
  const Loop loop{node.optional(0), node.optional(1), carried, subgraphs.captures(),
                  stacked_outputs(body, 1 + std::ssize(carried))};
  return repeat(node.canvas(), loop, [&](Canvas& inner, const Exprs& arguments) {
    return subgraphs.draw(body, inner, arguments);
  });
}

/// Which axis each input or output of a Scan goes along, and in which direction.
class ScanWays {
 public:
  ScanWays(Integers axes, Integers directions, std::size_t count)
      : axes_(std::move(axes)), directions_(std::move(directions)) {
    for (Integers* list : {&axes_, &directions_}) {
      if (list->empty()) list->resize(count);
      if (list->size() != count)
        reject("it lists {} axes or directions for {} sequences", list->size(), count);
    }
  }

  Expr to_first_axis(const Expr& x, std::size_t i) const {
    return in_order(move_axis(x, axes_[i], 0), i);
  }
  Expr from_first_axis(const Expr& x, std::size_t i) const {
    return move_axis(in_order(x, i), 0, axes_[i]);
  }

 private:
  Expr in_order(const Expr& x, std::size_t i) const {
    return directions_[i] == 0 ? x : slice_along(x, 0, -1, -kToTheEnd, -1);
  }

  Integers axes_;
  Integers directions_;
};

class ScanImport {
 public:
  ScanImport(Source& node, int first_input, const char* directions)
      : body_(node.graph("body")),
        subgraphs_(node.scope(), {&body_}),
        inputs_(node.inputs(first_input)),
        sequence_count_(checked_count(node.integer("num_scan_inputs"), inputs_)),
        state_count_(std::ssize(inputs_) - sequence_count_),
        stacked_count_(stacked_outputs(body_, state_count_)),
        input_ways_(node.integers("scan_input_axes"), node.integers(directions), sequence_count_),
        output_ways_(node.integers("scan_output_axes"), node.integers("scan_output_directions"),
                     stacked_count_) {}

  const Exprs& inputs() const { return inputs_; }
  const Exprs& captures() const { return subgraphs_.captures(); }
  std::int64_t output_count() const { return state_count_ + stacked_count_; }

  /// `given` are the states, the sequences and the captures.
  Exprs draw(Canvas& canvas, const Exprs& given) const {
    const auto first_capture = given.begin() + std::ssize(inputs_);
    Exprs sequences(given.begin() + state_count_, first_capture);
    for (std::size_t i = 0; i < sequences.size(); ++i)
      sequences[i] = input_ways_.to_first_axis(sequences[i], i);
    Exprs results = scan(canvas, {given.begin(), given.begin() + state_count_}, sequences,
                         {first_capture, given.end()}, stacked_count_,
                         [&](Canvas& inner, const Exprs& arguments) {
                           return subgraphs_.draw(body_, inner, arguments);
                         });
    for (std::int64_t i = 0; i < stacked_count_; ++i)
      results[state_count_ + i] = output_ways_.from_first_axis(results[state_count_ + i], i);
    return results;
  }

 private:
  static std::int64_t checked_count(std::int64_t count, const Exprs& all) {
    if (count < 1 || count > std::ssize(all)) reject("num_scan_inputs is {}", count);
    return count;
  }

  const proto::Graph& body_;
  Subgraphs subgraphs_;
  Exprs inputs_;
  std::int64_t sequence_count_;
  std::int64_t state_count_;
  std::int64_t stacked_count_;
  ScanWays input_ways_;
  ScanWays output_ways_;
};

Outputs lower_scan(Source& node) {
  const ScanImport scanner(node, 0, "scan_input_directions");
  Exprs given = scanner.inputs();
  given.insert(given.end(), scanner.captures().begin(), scanner.captures().end());
  return scanner.draw(node.canvas(), given);
}

/// In opset 8, every input and output has a batch axis first.
Outputs lower_batched_scan(Source& node) {
  const ScanImport scanner(node, 1, "directions");
  return scan(
      node.canvas(), {}, scanner.inputs(), scanner.captures(), scanner.output_count(),
      [&](Canvas& inner, const Exprs& arguments) { return scanner.draw(inner, arguments); });
}

}  // namespace

void add_control_lowerings(Lowerings& table) {
  table.add("If", lower_if);
  table.add("Loop", lower_loop);
  table.add("Scan", lower_batched_scan);
  table.add("Scan", lower_scan, 9);
}

}  // namespace headrace::onnx::importing
