#include "formats/onnx/import/loops.h"

#include "core/fail.h"
#include "ops/control/list_shapes.h"

namespace headrace::onnx::importing {
namespace {

/// The variables of the While that come before the loop's own.
enum Counter : std::uint8_t { kRound, kGoesOn, kLimit, kCounters };

Exprs joined(std::initializer_list<std::span<const Expr>> parts) {
  Exprs all;
  for (const std::span<const Expr> part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

class LoopBuilder {
 public:
  LoopBuilder(Canvas& canvas, const Loop& loop, const Canvas::Body& body)
      : canvas_(canvas), loop_(loop), body_(body) {
    Builder& builder = canvas.builder();
    const Exprs counters{Size(0).on(builder),
                         loop.condition ? as_scalar(*loop.condition) : builder.constant(true),
                         loop.count ? as_scalar(*loop.count) : Size(kToTheEnd).on(builder)};
    inputs_ = joined({counters, loop.carried, loop.fixed});
    for (const Expr& input : inputs_) kinds_.push_back(canvas.kind_of(input));
    first_list_ = inputs_.size();
    kinds_.resize(first_list_ + loop.stacked_count, {{DType::kVariant, {}}});
  }

  Exprs build() {
    Canvas::Drawn body = draw_body();
    while (widen_kinds(body.results)) body = draw_body();
    for (std::size_t i = first_list_; i < kinds_.size(); ++i)
      inputs_.push_back(empty_list(canvas_, body.results[i].item_dtype));
    Canvas::Drawn test =
        canvas_.draw_function(kinds_, [](Canvas& /*inner*/, const Exprs& variables) {
          return Exprs{variables[kGoesOn] & (variables[kRound] < variables[kLimit])};
        });
    std::vector<Shape> shapes;
    for (const Kind& kind : kinds_) shapes.push_back(kind.type.shape);
    Module& module = canvas_.context().module();
    const Expr loop = op("While", inputs_,
                         {{"cond", module.add_function("loop_test", std::move(test.function))},
                          {"body", module.add_function("loop_body", std::move(body.function))},
                          {"output_shapes", shapes}});
    Exprs results;
    for (int port = kCounters; port < kCounters + std::ssize(loop_.carried); ++port)
      results.push_back(canvas_.with_kind(loop[port], kinds_[port]));
    for (auto port = static_cast<int>(first_list_); port < std::ssize(kinds_); ++port) {
      const Kind& list = body.results[port];
      results.push_back(op("TensorListStack",
                           {loop[port], item_shape_input(canvas_.builder(), list.item_shape)},
                           {{"element_dtype", list.item_dtype}, {kMayBeEmptyAttr, true}}));
    }
    return results;
  }

 private:
  Canvas::Drawn draw_body() const {
    return canvas_.draw_function(kinds_, [&](Canvas& inner, const Exprs& variables) {
      const std::span all(variables);
      const std::size_t carried = loop_.carried.size();
      const Exprs given = body_(
          inner, joined({all.first(kLimit), all.subspan(kCounters, first_list_ - kCounters)}));
      if (given.size() != 1 + carried + loop_.stacked_count)
        reject("its body gives {} values, but must give {}", given.size(),
               1 + carried + loop_.stacked_count);
      Exprs next = variables;
      next[kRound] = variables[kRound] + 1;
      if (loop_.condition) next[kGoesOn] = as_scalar(given[0]);
      std::ranges::copy(std::span(given).subspan(1, carried), next.begin() + kCounters);
      for (std::size_t i = first_list_; i < next.size(); ++i)
        next[i] = appended(inner, variables[i], given[1 + carried + i - first_list_]);
      return next;
    });
  }

  /// Returns whether a round can give a variable a shape that it was not taken to have.
  bool widen_kinds(const std::vector<Kind>& results) {
    bool has_changed = false;
    for (std::size_t i = 0; i < first_list_; ++i) {
      const Kind either = kinds_[i].or_else(results[i]);
      has_changed |= std::exchange(kinds_[i], either) != either;
    }
    return has_changed;
  }

  Canvas& canvas_;
  const Loop& loop_;
  const Canvas::Body& body_;
  Exprs inputs_;
  std::vector<Kind> kinds_;
  std::size_t first_list_;
};

}  // namespace

Exprs repeat(Canvas& canvas, const Loop& loop, const Canvas::Body& body) {
  return LoopBuilder(canvas, loop, body).build();
}

Exprs scan(Canvas& canvas, const Exprs& states, const Exprs& sequences, const Exprs& fixed,
           std::int64_t stacked_count, const Canvas::Body& body) {
  if (sequences.empty()) reject("it has nothing to scan");
  const Loop loop{size_along(sequences[0], 0).on(canvas.builder()), std::nullopt, states,
                  joined({sequences, fixed}), stacked_count};
  return repeat(canvas, loop, [&](Canvas& inner, const Exprs& arguments) {
    Exprs own(arguments.begin() + 2, arguments.end());
    for (Expr& sequence : std::span(own).subspan(states.size(), sequences.size()))
      sequence = gather(sequence, arguments[0], 0);
    return joined({std::span(arguments).subspan(1, 1), body(inner, own)});
  });
}

Expr empty_list(Canvas& canvas, DType dtype) {
  const Expr unknown = canvas.builder().constant(-1);
  return canvas.with_kind(op("EmptyTensorList", {unknown, unknown}, {{"element_dtype", dtype}}),
                          {{DType::kVariant, {}}, dtype});
}

Expr appended(Canvas& canvas, const Expr& list, const Expr& item) {
  const Kind with_item{{DType::kVariant, {}}, item.dtype(), item.shape()};
  const Kind before = canvas.kind_of(list);
  if (item.dtype() == DType::kUnknown) fail(ErrorCode::kUnimplemented, "a result of unknown type");
  return canvas.with_kind(
      op("TensorListPushBack", {list, item}),
      before.item_dtype == DType::kUnknown ? with_item : before.or_else(with_item));
}

Expr item_shape_input(Builder& builder, const std::optional<Shape>& shape) {
  if (!shape || !shape->has_rank()) return builder.constant(-1);
  return vector_of(builder, {shape->begin(), shape->end()}, DType::kInt32);
}

}  // namespace headrace::onnx::importing
