#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include <headrace/builder.h>

namespace headrace {

/// A tf.data pipeline under construction:
///
///     DatasetExpr::range(builder, 10).filter([](Expr x) { return x % 2 == 0; }).batch(4)
///
/// A function may use Exprs from outside itself, which become its captures.
class DatasetExpr {
 public:
  using Exprs = std::vector<Expr>;

  static DatasetExpr from_tensors(const Exprs& components);
  static DatasetExpr from_tensor_slices(const Exprs& components);
  static DatasetExpr range(Builder& builder, std::int64_t stop) { return range(builder, 0, stop); }
  static DatasetExpr range(Builder& builder, std::int64_t start, std::int64_t stop,
                           std::int64_t step = 1);

  /// A negative count is for ever.
  DatasetExpr repeat(std::int64_t count = -1) const;
  /// A negative count is all.
  DatasetExpr take(std::int64_t count) const;
  DatasetExpr batch(std::int64_t size, bool drop_remainder = false) const;
  DatasetExpr filter(const std::function<Expr(const Exprs&)>& predicate) const;
  DatasetExpr map(const std::function<Exprs(const Exprs&)>& function) const;
  /// The same, for elements of one component.
  DatasetExpr filter(const std::function<Expr(Expr)>& predicate) const;
  DatasetExpr map(const std::function<Expr(Expr)>& function) const;

  /// The variant that holds the dataset. Fetch it to make a DatasetIterator.
  Expr handle() const { return handle_; }
  const std::vector<Type>& element_types() const { return types_; }

  struct Iteration {
    Expr initializer;  // run it as a target to start, or to start again
    Exprs next;        // each run that needs these takes one element
  };
  Iteration make_iterator() const;

  /// The next element of an iterator that needs no initializer. `make` must build its pipeline with
  /// the Builder that it is given, and use nothing from outside.
  static Exprs one_shot(Builder& builder, const std::function<DatasetExpr(Builder&)>& make);

 private:
  DatasetExpr(const std::string& op, const Exprs& inputs, std::vector<Type> types,
              Attrs attrs = {});

  std::vector<Type> types_;
  Expr handle_;
};

/// Reads a dataset that a run has fetched. For one thread at a time.
class DatasetIterator {
 public:
  explicit DatasetIterator(const Tensor& dataset);
  DatasetIterator(DatasetIterator&& other) noexcept;
  DatasetIterator& operator=(DatasetIterator&& other) noexcept;
  ~DatasetIterator();

  /// Returns false at the end. After an error, the next call goes on with the next element.
  /// `should_cancel` is as in RunOptions.
  bool next(std::vector<Tensor>& element, const std::function<bool()>& should_cancel = {});

 private:
  std::unique_ptr<class Iterator> iterator_;
};

}  // namespace headrace
