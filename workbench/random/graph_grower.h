#pragma once

#include <functional>
#include <optional>
#include <random>

#include <headrace/builder.h>
#include <headrace/ops.h>

#include "workbench/inputs/seeded_inputs.h"
#include "workbench/random/random_graph.h"

namespace headrace::workbench {

inline constexpr std::array kGrownDTypes = {
    DType::kFloat32, DType::kFloat64,   DType::kFloat16,    DType::kBFloat16,
    DType::kInt32,   DType::kInt64,     DType::kInt8,       DType::kInt16,
    DType::kUInt8,   DType::kUInt16,    DType::kUInt32,     DType::kUInt64,
    DType::kBool,    DType::kComplex64, DType::kComplex128, DType::kString};

/// A value of a growing graph, and what it holds in the first run.
struct Grown {
  DType dtype() const { return example.dtype(); }
  const Shape& shape() const { return example.shape(); }
  int rank() const { return example.rank(); }

  Expr expr;
  Tensor example;
};

/// Grows a GraphCase, and runs each op as it is added. So it needs no rules about dtypes and
/// shapes: what the kernel rejects is left out.
class GraphGrower {
 public:
  /// The seed picks the dtype, the shape and the kind of values that most inputs have.
  GraphGrower(std::uint32_t seed, GraphTaste taste);

  const GraphTaste& taste() const { return taste_; }
  std::mt19937& engine() { return engine_; }

  /// Each step of growth has its own seed, so that it changes little when another is left out.
  void reseed(std::uint32_t seed) { engine_.seed(seed); }
  int below(std::int64_t limit) { return static_cast<int>(engine_() % limit); }
  bool percent(int chance) { return below(100) < chance; }
  template <class T>
  T one_of(const std::vector<T>& choices) {
    return choices[below(std::ssize(choices))];
  }
  DType any_dtype();

  /// A value of the graph, most often a recent one; now and then a new input.
  Grown pick();
  /// The same, and then cast if the dtype differs.
  Grown pick(DType dtype);
  /// An old or new value with exactly this type.
  Grown like(DType dtype, const Shape& shape);
  /// An old or new value that broadcasts with `other`.
  Grown partner(const Grown& other, DType dtype);
  Tensor values(DType dtype, const Shape& shape);
  /// A placeholder, whose shape may be partly unknown, or a constant.
  Grown input(DType dtype, const Shape& shape);
  Grown constant(const Tensor& value);
  Grown filled(DType dtype, const Shape& shape, double value);
  /// Axes or sizes: mostly constant, at times fed.
  Grown indices(const Dims& values, bool is_scalar = false);
  /// A placeholder of unknown shape that ops are tried with as `good`, but that one run feeds
  /// `bad`.
  Grown spoiled(const Tensor& good, const Tensor& bad);

  /// Adds a pure op, and offers its results to later steps. Throws if it cannot run, and mostly
  /// also if its result is NaN nearly everywhere.
  Grown apply(const std::string& op, const std::vector<Grown>& inputs, const Attrs& attrs = {},
              const std::vector<Expr>& after = {});
  std::vector<Grown> apply_for_all(const std::string& op, const std::vector<Grown>& inputs,
                                   const Attrs& attrs = {}, const std::vector<Expr>& after = {});

  /// Offers the same value again, from a call, a conditional or a loop that computes its last
  /// steps.
  void enclose(const Grown& value);

  /// Reads or writes a variable, old or new, after the last access to it.
  void access_variable();

  GraphCase finish();

 private:
  struct GrownVariable {
    Grown handle;  // with the variable's value as its example
    Expr last_access;
  };

  std::optional<Grown> find(const std::function<bool(const Grown&)>& fits);
  Grown placeholder(const Tensor& first, const Tensor& second, const Shape& declared);
  GrownVariable new_variable(const Grown& model);
  Expr link_after(Expr access);
  void read(GrownVariable& variable, const Expr& after);
  void write(GrownVariable& variable, const Expr& after);

  GraphTaste taste_;
  std::mt19937 engine_;
  DType dtype_;
  Shape shape_;
  Values values_;
  int unknown_percent_;
  std::pair<std::int64_t, std::int64_t> resized_;  // an unknown dimension, in each run
  std::uint32_t final_seed_;

  std::shared_ptr<Module> module_ = std::make_shared<Module>(op_registry());
  Builder builder_{*module_};
  Session evaluator_{Module(op_registry()), {"none", 1, 1}};
  std::vector<Grown> pool_;
  std::vector<GrownVariable> variables_;
  GraphCase case_;
};

}  // namespace headrace::workbench
