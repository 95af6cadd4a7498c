#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <headrace/builder.h>

namespace headrace {

/// For `num_parallel_calls`, `cycle_length` or a prefetch's `buffer_size`: leaves it to us.
inline constexpr std::int64_t kAutotune = -1;

/// How `DatasetExpr::csv` and `decode_csv` split a record.
struct CsvFormat {
  char field_delim = ',';
  bool use_quote_delim = true;
  std::string na_value = {};
  std::vector<std::int64_t> select_cols = {};  // ascending; if empty, all
};

/// A tf.data pipeline under construction:
///
///     DatasetExpr::range(builder, 10).filter([](Expr x) { return x % 2 == 0; }).batch(4)
///
/// A function may use Exprs from outside itself, which become its captures. A stage with a
/// `num_parallel_calls` of 0 is sequential; the order of its elements is the same either way.
class DatasetExpr {
 public:
  using Exprs = std::vector<Expr>;
  using Predicate = std::function<Expr(const Exprs&)>;
  using Expansion = std::function<DatasetExpr(const Exprs&)>;

  static DatasetExpr from_tensors(const Exprs& components);
  static DatasetExpr from_tensor_slices(const Exprs& components);
  static DatasetExpr range(Builder& builder, std::int64_t stop) { return range(builder, 0, stop); }
  static DatasetExpr range(Builder& builder, std::int64_t start, std::int64_t stop,
                           std::int64_t step = 1);
  /// An element has the components of each dataset in turn.
  static DatasetExpr zip(const std::vector<DatasetExpr>& datasets);

  /// `filenames` is a string or a vector of them, and `compression` is "", "GZIP" or "ZLIB".
  static DatasetExpr tf_records(Expr filenames, const std::string& compression = "");
  static DatasetExpr text_lines(Expr filenames, const std::string& compression = "");
  static DatasetExpr fixed_length_records(Expr filenames, std::int64_t record_bytes,
                                          std::int64_t header_bytes = 0,
                                          std::int64_t footer_bytes = 0,
                                          const std::string& compression = "");
  /// A column has the dtype of its default, which is empty if the column is required.
  static DatasetExpr csv(Expr filenames, const std::vector<Tensor>& defaults, bool header = false,
                         const CsvFormat& format = {}, const std::string& compression = "");

  /// A negative count is for ever.
  DatasetExpr repeat(std::int64_t count = -1) const;
  /// A negative count is all.
  DatasetExpr take(std::int64_t count) const;
  DatasetExpr skip(std::int64_t count) const;
  DatasetExpr shard(std::int64_t num_shards, std::int64_t index) const;
  /// The number is the first component.
  DatasetExpr enumerate(std::int64_t start = 0) const;
  DatasetExpr concatenate(const DatasetExpr& other) const;
  /// A seed gives the order that it does in TensorFlow.
  DatasetExpr shuffle(std::int64_t buffer_size, std::optional<std::int64_t> seed = {},
                      bool reshuffle_each_iteration = true) const;
  DatasetExpr cache() const;
  DatasetExpr prefetch(std::int64_t buffer_size = kAutotune) const;
  DatasetExpr ignore_errors() const;
  /// Turns passes on and off for the whole pipeline, on top of `default` and `fast`.
  DatasetExpr with_options(const std::vector<std::string>& enabled_passes,
                           const std::vector<std::string>& disabled_passes) const;

  DatasetExpr batch(std::int64_t size, bool drop_remainder = false,
                    std::int64_t num_parallel_calls = 0) const;
  /// An unknown dimension is padded to the longest in the batch. By default the shapes are those
  /// of the components, and the padding is zeros.
  DatasetExpr padded_batch(std::int64_t size, std::vector<Shape> padded_shapes = {},
                           std::vector<Tensor> padding_values = {},
                           bool drop_remainder = false) const;
  DatasetExpr unbatch() const;
  DatasetExpr rebatch(std::int64_t size, bool drop_remainder = false) const;

  DatasetExpr filter(const Predicate& predicate) const;
  DatasetExpr take_while(const Predicate& predicate) const;
  DatasetExpr map(const std::function<Exprs(const Exprs&)>& function,
                  std::int64_t num_parallel_calls = 0) const;
  DatasetExpr flat_map(const Expansion& function) const;
  DatasetExpr interleave(const Expansion& function, std::int64_t cycle_length = kAutotune,
                         std::int64_t block_length = 1, std::int64_t num_parallel_calls = 0) const;
  /// For elements of one component.
  DatasetExpr filter(const std::function<Expr(Expr)>& predicate) const;
  DatasetExpr map(const std::function<Expr(Expr)>& function,
                  std::int64_t num_parallel_calls = 0) const;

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
  /// A stage that reads this dataset, and keeps its types.
  DatasetExpr then(const std::string& op, const std::vector<std::int64_t>& arguments = {},
                   Attrs attrs = {}) const;
  DatasetExpr tested(const std::string& op, const Predicate& predicate) const;
  DatasetExpr expanded(const std::string& op, const Expansion& function,
                       const std::vector<std::int64_t>& arguments) const;

  std::vector<Type> types_;
  Expr handle_;
};

/// Runs one of two functions on `operands`, by a scalar bool. Only what a function computes from
/// its arguments is conditional: what it takes from outside has been computed either way.
std::vector<Expr> cond(Expr predicate, const std::vector<Expr>& operands,
                       const Builder::Body& if_true, const Builder::Body& if_false);

/// A dense feature of a `tf.train.Example`.
struct FeatureSpec {
  std::string key;
  DType dtype;
  /// An unknown first dimension makes it a sequence of any length.
  Shape shape = {};
  /// Without one, a feature is required, and a sequence is padded with zeros.
  std::optional<Tensor> default_value = {};
};

/// `serialized` is one Example or a vector of them.
std::vector<Expr> parse_example(Expr serialized, const std::vector<FeatureSpec>& features);
/// The defaults are as in `DatasetExpr::csv`.
std::vector<Expr> decode_csv(Expr records, const std::vector<Tensor>& defaults,
                             const CsvFormat& format = {});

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
  std::unique_ptr<class RootIterator> iterator_;
};

}  // namespace headrace
