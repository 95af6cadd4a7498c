#include "workbench/random/random_pipeline.h"

#include <random>

#include <headrace/datasets.h>
#include <headrace/ops.h>

#include "core/fail.h"

namespace headrace::workbench {
namespace {

/// Eighths from -4 to 4, whose sums and products are exact.
Tensor random_eighths(const Shape& shape, unsigned seed = 1) {
  std::mt19937 engine(seed);
  Tensor values(DType::kFloat32, shape);
  for (float& value : values.mutable_values<float>())
    value = static_cast<float>(engine() % 64) / 8 - 4;
  return values;
}

class PipelineGrower {
 public:
  using Exprs = DatasetExpr::Exprs;

  PipelineGrower(Builder& builder, unsigned seed)
      : builder_(builder),
        random_(seed),
        has_effects_(seed % 4 == 0),
        counter_(builder.op("VarHandleOp", {}, {{"dtype", DType::kInt64}})),
        captures_({builder.constant(std::int64_t{3}), builder.placeholder("fed", DType::kInt64, {}),
                   builder.constant(cast(random_eighths({100}), DType::kInt64)),
                   builder.constant(random_eighths({3}))}) {}

  Expr counter() const { return counter_; }

  DatasetExpr pipeline() {
    DatasetExpr dataset = source();
    for (int stages = 1 + below(6); stages > 0; --stages)
      succeeds([&] { dataset = stage(dataset); });
    return dataset.take(400);
  }

 private:
  int below(int count) { return static_cast<int>(random_() % count); }
  Expr any_of(const Exprs& values) {
    const int count = static_cast<int>(values.size());
    return values[count - 1 - std::min(below(count), below(count))];  // mostly a recent one
  }

  DatasetExpr source() {
    const std::int64_t rows = std::array{0, 1, 7, 60, 300, 300}[below(6)];
    if (below(2) == 0) return DatasetExpr::range(builder_, -5, rows - 5);
    const Shape shape = std::array<Shape, 3>{{{rows}, {rows, 3}, {rows, 2, 3}}}[below(3)];
    Exprs components = {builder_.constant(random_eighths(shape, random_()))};
    if (below(2) == 0) {
      components.push_back(
          builder_.constant(cast(random_eighths({rows}, random_()), DType::kInt64)));
    }
    return DatasetExpr::from_tensor_slices(components);
  }

  DatasetExpr stage(const DatasetExpr& in) {
    const auto mapped = [&](const Exprs& element) { return results(element); };
    const auto tested = [&](const Exprs& element) { return verdict(values_from(element)); };
    const auto expanded = [&](const Exprs& element) {
      return DatasetExpr::from_tensors(element).repeat(1 + below(3)).map(mapped);
    };
    const std::int64_t threads = has_effects_ ? 0 : 2;
    // clang-format off
    switch (below(28)) {
      case 0: case 1: case 2: return in.batch(std::array{1, 3, 130}[below(3)], below(3) == 0);
      case 3: return in.take(below(200) - 1);
      case 4: return in.skip(below(3) * below(20));
      case 5: return in.repeat(below(4));
      case 6: return in.shard(1 + below(3), 0);
      case 7: return in.shuffle(1 + below(40), 1 + below(9));
      case 8: return in.enumerate();
      case 9: return in.concatenate(in.take(20));
      case 10: return DatasetExpr::zip({in, in.filter(tested)});
      case 11: return in.ignore_errors();
      case 12: return in.unbatch();
      case 13: return in.flat_map(expanded);
      case 14: return in.interleave(expanded, 1 + below(3), 1 + below(3), below(2) * threads);
      case 15: return has_effects_ ? in.cache() : in.prefetch(below(4));
      case 16: return below(2) == 0 ? in.take_while(tested) : in.padded_batch(4);
      case 17: return in.map(mapped, threads);
      case 18: case 19: case 20: case 21: return in.filter(tested);
      default: return in.map(mapped);
    }
    // clang-format on
  }

  Exprs values_from(Exprs values) {
    Builder& body = values[0].builder();
    if (has_effects_ && below(3) == 0)
      body.op("AssignAddVariableOp", {counter_, body.constant(std::int64_t{1})});
    for (int steps = below(5); steps > 0; --steps)
      succeeds([&] { values.push_back(computed(body, values, true)); });
    return values;
  }

  Exprs results(const Exprs& element) {
    const Exprs values = values_from(element);
    Exprs chosen = {values.back()};
    if (below(3) == 0) chosen.push_back(any_of(values));
    return chosen;
  }

  Expr verdict(const Exprs& values) {
    Builder& body = values[0].builder();
    const Expr flat = body.op("Reshape", {any_of(values), body.constant(Tensor::of<int>({-1}))});
    const Expr number = values.back().shape().is_scalar()
                            ? values.back()
                            : body.op("Sum", {flat, body.constant(0)});
    return below(2) == 0 ? number > below(6) - 4 : number % 3 != 1;
  }

  Expr computed(Builder& body, const Exprs& values, bool may_branch) {
    const Expr x = any_of(values);
    const auto like_x = [&](Expr other) { return body.op("Cast", {other}, {{"DstT", x.dtype()}}); };
    const auto other = [&] { return like_x(below(3) == 0 ? any_of(captures_) : any_of(values)); };
    const auto index = [&] { return body.op("Cast", {x}, {{"DstT", DType::kInt64}}); };
    const auto axis = [&] { return body.constant(below(3) - 1); };
    const auto list = [&](const std::vector<int>& items) {
      return body.constant(Tensor::of(items));
    };
    const auto branch = [&](Builder& inner, const Exprs& given) {
      return Exprs{inner.op("Cast", {computed(inner, given, false)}, {{"DstT", x.dtype()}})};
    };
    const auto real = [&] { return body.op("Cast", {x}, {{"DstT", DType::kFloat32}}); };
    // clang-format off
    switch (below(24)) {
      case 0: return x + other();
      case 1: return x * other();
      case 2: return 12 / (x - below(40));
      case 3: return x % (2 + below(5));
      case 4: return body.op("Tanh", {real()});
      case 5: return body.op(below(2) == 0 ? "Sum" : "Max", {x, axis()}, {{"keep_dims", below(2) == 0}});
      case 6: return body.op("Pack", {x, other()}, {{"axis", below(2) - 1}});
      case 7: return body.op("ConcatV2", {x, other(), axis()});
      case 8: return body.op("ExpandDims", {x, axis()});
      case 9: return body.op("Reshape", {x, list({below(2) == 0 ? -1 : 3})});
      case 10: return body.op("GatherV2", {captures_[2], index() + 3, body.constant(0)});
      case 11: return body.op("GatherV2", {other(), index() % 3, axis()});
      case 12: return body.op("StridedSlice", {x, list({below(3) - 1}), list({2}), list({1})}, {{"shrink_axis_mask", below(2)}});
      case 13: return body.op("Range", {body.constant(std::int64_t{0}), index() % 4, body.constant(std::int64_t{1})});
      case 14: return body.op("SelectV2", {x > 1, x, other()});
      case 15: return body.op("Transpose", {x, list({1, 0})});
      case 16: return body.op("MatMul", {real(), real()}, {{"transpose_b", true}});
      case 17: return body.op("Softmax", {real()});
      case 18: return like_x(body.op("Shape", {x}));
      case 19: return x + like_x(body.op("Square", {body.op("Neg", {any_of(captures_)})}));
      case 20: body.op("Assert", {verdict(values) | verdict(values), x}); return x;
      case 21: return body.op("ArgMax", {x, axis()});
      default: return may_branch ? cond(verdict(values), {x}, branch, branch)[0] : -x;
    }
    // clang-format on
  }

  Builder& builder_;
  std::mt19937 random_;
  bool has_effects_;  // which threads would race with
  Expr counter_;
  Exprs captures_;
};

}  // namespace

Subject random_pipeline(unsigned seed) {
  Subject subject{Module(op_registry())};
  Builder builder(subject.module);
  PipelineGrower grower(builder, seed);
  subject.fetches = {grower.pipeline().handle().name()};
  subject.feeds = {{"fed", Tensor::scalar(std::int64_t{2})}};
  subject.inits = {
      builder.op("AssignVariableOp", {grower.counter(), builder.constant(std::int64_t{0})}).name()};
  return subject;
}

}  // namespace headrace::workbench
