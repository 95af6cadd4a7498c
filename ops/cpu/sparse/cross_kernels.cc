#include <farmhash.h>
#include <highwayhash/sip_hash.h>

#include <headrace/shape_rules.h>

#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/ragged/ragged_io.h"
#include "ops/cpu/sparse/sparse_io.h"
#include "ops/shapes/indices.h"

// Feature crosses: in each row, every choice of one value from each column, joined or hashed.
namespace headrace::cpu {
namespace {

struct CrossColumn {
  std::int64_t rows() const { return splits.size() - 1; }

  Tensor values;  // a vector of strings or int64
  Tensor splits;
  bool is_sparse = false;
};
using CrossColumns = std::vector<CrossColumn>;

CrossColumn dense_cross_column(const Tensor& dense) {
  require_rank(dense.shape(), 2, "a dense column");
  return {dense.reshaped({dense.size()}), even_splits(dense.shape()[0], dense.shape()[1])};
}

CrossColumn sparse_cross_column(const KernelContext& context, int first, int stride) {
  const Sparse sparse = sparse_input(context, first, stride);
  if (sparse.rank() != 2) reject("a sparse column must have two axes, not {}", sparse.rank());
  Tensor ids(DType::kInt64, {sparse.count()});
  for (std::int64_t entry = 0; std::int64_t& id : ids.mutable_values<std::int64_t>())
    id = sparse.index(entry++)[0];
  return {sparse.values, splits_of_row_ids(ids, sparse.dims()[0]), true};
}

/// The splits of the result.
Tensor cross_splits(const CrossColumns& columns) {
  if (columns.empty()) reject("there are no columns to cross");
  for (const CrossColumn& column : columns) {
    if (column.rows() != columns[0].rows())
      reject("one column has {} rows, and another {}", columns[0].rows(), column.rows());
    if (column.values.dtype() != DType::kString && column.values.dtype() != DType::kInt64)
      fail_unsupported(column.values.dtype());
  }
  Tensor splits = Tensor::zeros(DType::kInt64, columns[0].splits.shape());
  const auto ends = splits.mutable_values<std::int64_t>();
  for (std::size_t row = 1; row < ends.size(); ++row) {
    std::int64_t count = 1;
    for (const CrossColumn& column : columns) {
      const Int64s own = column.splits.values<std::int64_t>();
      count = dim_product(count, own[row] - own[row - 1]);
    }
    ends[row] = dim_sum(ends[row - 1], count);
  }
  return splits;
}

/// Calls `visit(position, choice)` for each cross. The last column's choice changes fastest.
template <class Visit>
void for_each_cross(const KernelContext& context, const CrossColumns& columns, Int64s splits,
                    const Visit& visit) {
  std::vector<Int64s> bounds;
  for (const CrossColumn& column : columns) bounds.push_back(column.splits.values<std::int64_t>());
  std::vector<std::int64_t> choice(columns.size());
  for (std::size_t row = 0; row + 1 < splits.size(); ++row) {
    for (std::size_t i = 0; i < choice.size(); ++i) choice[i] = bounds[i][row];
    for (std::int64_t position = splits[row]; position < splits[row + 1]; ++position) {
      visit(position, choice);
      for (auto i = std::ssize(choice) - 1; i >= 0 && ++choice[i] == bounds[i][row + 1]; --i)
        choice[i] = bounds[i][row];
      context.cancellation().check(10 * std::ssize(choice));
    }
  }
}

Ragged joined_crosses(const KernelContext& context, const CrossColumns& columns,
                      std::string_view separator) {
  Ragged crosses{{cross_splits(columns)}};
  crosses.values = Tensor(DType::kString, {crosses.level(0).back()});
  const auto texts = crosses.values.mutable_values<std::string>();
  for_each_cross(context, columns, crosses.level(0), [&](std::int64_t position, Int64s choice) {
    std::string& text = texts[position];
    for (std::size_t i = 0; i < choice.size(); ++i) {
      const Tensor& values = columns[i].values;
      if (i > 0) text += separator;
      if (values.dtype() == DType::kString) {
        text += values.values<std::string>()[choice[i]];
      } else {
        text += std::to_string(values.values<std::int64_t>()[choice[i]]);
      }
    }
  });
  return crosses;
}

/// TensorFlow's FingerprintCat64, a step of MurmurHash64A.
std::uint64_t chain_fingerprints(std::uint64_t first, std::uint64_t second) {
  constexpr std::uint64_t kMurmur = 0xC6A4A7935BD1E995;
  const auto mixed = [](std::uint64_t value) { return value ^ value >> 47; };
  return mixed(mixed((first ^ kMurmur ^ mixed(second * kMurmur) * kMurmur) * kMurmur) * kMurmur);
}

struct CrossHash {
  /// Of each value of a column.
  Tensor fingerprints(const KernelContext& context, const CrossColumn& column) const {
    const Tensor& values = column.values;
    const bool is_text = values.dtype() == DType::kString;
    if (!is_text && (start || (!column.is_sparse && !salt))) return values;
    Tensor hashes(DType::kInt64, values.shape());
    for (std::int64_t i = 0; std::int64_t& hash : hashes.mutable_values<std::int64_t>()) {
      // Of an integer, SparseCrossHashed hashes only the low four bytes.
      const std::string_view bytes =
          is_text ? values.values<std::string>()[i]
                  : std::string_view(static_cast<const char*>(values.data()) + 8 * i, 4);
      hash = static_cast<std::int64_t>(
          salt ? highwayhash::SipHash({(*salt)[0], (*salt)[1]}, bytes.data(), bytes.size())
               : util::Fingerprint64(bytes.data(), bytes.size()));
      context.cancellation().check(20 + std::ssize(bytes));
      ++i;
    }
    return hashes;
  }

  std::int64_t buckets;
  std::optional<std::uint64_t> start = {};  // without one, the first column's fingerprint
  std::optional<std::array<std::uint64_t, 2>> salt = {};
};

Ragged hashed_crosses(const KernelContext& context, CrossColumns columns, const CrossHash& hash) {
  if (hash.buckets < 0) reject("num_buckets is negative: {}", hash.buckets);
  const std::uint64_t buckets =
      hash.buckets > 0 ? hash.buckets : std::numeric_limits<std::int64_t>::max();
  Ragged crosses{{cross_splits(columns)}};
  std::vector<Int64s> parts;
  for (CrossColumn& column : columns) {
    column.values = hash.fingerprints(context, column);
    parts.push_back(column.values.values<std::int64_t>());
  }
  crosses.values = Tensor(DType::kInt64, {crosses.level(0).back()});
  const auto hashes = crosses.values.mutable_values<std::int64_t>();
  for_each_cross(context, columns, crosses.level(0), [&](std::int64_t position, Int64s choice) {
    std::uint64_t chain = parts[0][choice[0]];
    if (hash.start) chain = chain_fingerprints(*hash.start, chain);
    for (std::size_t i = 1; i < choice.size(); ++i)
      chain = chain_fingerprints(chain, parts[i][choice[i]]);
    hashes[position] = static_cast<std::int64_t>(chain % buckets);
  });
  return crosses;
}

using Crosser = std::function<Ragged(const KernelContext&, CrossColumns)>;

/// For SparseCross and RaggedCross, whose attributes say how to cross.
Crosser crosser_in_attrs(const Node& node, DType result) {
  const bool is_hashed = node.attr<bool>("hashed_output");
  if (result != (is_hashed ? DType::kInt64 : DType::kString))
    reject("hashed crosses are int64, and the others strings");
  if (!is_hashed) {
    return [](const KernelContext& context, const CrossColumns& columns) {
      return joined_crosses(context, columns, "_X_");
    };
  }
  const CrossHash hash{node.attr<std::int64_t>("num_buckets"), node.attr<std::int64_t>("hash_key")};
  return [hash](const KernelContext& context, CrossColumns columns) {
    return hashed_crosses(context, std::move(columns), hash);
  };
}

Ragged cross_with_separator(const KernelContext& context, const CrossColumns& columns) {
  const Tensor& separator = context.input(context.input_count() - 1);
  require_rank(separator.shape(), 0, "the separator");
  return joined_crosses(context, columns, separator.item<std::string>());
}

Ragged cross_with_salt(const KernelContext& context, CrossColumns columns) {
  const int first = context.input_count() - 3;
  CrossHash hash{scalar_index(context.input(first), "num_buckets")};
  const Int64s salt = context.input(first + 2).values<std::int64_t>();
  if (salt.size() != 2) reject("the salt must have two numbers, not {}", salt.size());
  if (context.input(first + 1).item<bool>())
    hash.salt = {static_cast<std::uint64_t>(salt[0]), static_cast<std::uint64_t>(salt[1])};
  return hashed_crosses(context, std::move(columns), hash);
}

int type_count(const Node& node, std::string_view attr) {
  return static_cast<int>(node.attr<Attr::List>(attr).size());
}

Kernel make_sparse_cross(const KernelSetup& setup) {
  const Node& node = setup.node;
  const int sparse = type_count(node, "sparse_types");
  if (sparse != node.attr<std::int64_t>("N")) reject("N is not the length of sparse_types");
  return [sparse, dense = type_count(node, "dense_types"),
          cross = node.op == "SparseCrossV2" ? cross_with_separator
                  : node.op == "SparseCrossHashed"
                      ? cross_with_salt
                      : crosser_in_attrs(node, node.outputs[1].dtype)](KernelContext& context) {
    CrossColumns columns;
    for (int i = 0; i < sparse; ++i) columns.push_back(sparse_cross_column(context, i, sparse));
    for (int i = 0; i < dense; ++i)
      columns.push_back(dense_cross_column(context.input(3 * sparse + i)));
    output_sparse(context, ragged_as_sparse(context, cross(context, std::move(columns))));
  };
}

Kernel make_ragged_cross(const KernelSetup& setup) {
  const Node& node = setup.node;
  const auto& order = node.attr<std::string>("input_order");
  const int ragged = type_count(node, "ragged_values_types");
  const int sparse = type_count(node, "sparse_values_types");
  const int dense = type_count(node, "dense_types");
  if (std::ranges::count(order, 'R') != ragged || std::ranges::count(order, 'S') != sparse ||
      std::ranges::count(order, 'D') != dense || std::ssize(order) != ragged + sparse + dense ||
      type_count(node, "ragged_splits_types") != ragged ||
      node.attr<std::int64_t>("Nsparse") != sparse)
    reject("input_order and the lists of types disagree");
  return [order, ragged, sparse, cross = crosser_in_attrs(node, node.outputs[0].dtype),
          splits_dtype = node.outputs[1].dtype](KernelContext& context) {
    CrossColumns columns;
    for (int r = 0, s = 2 * ragged, d = s + 3 * sparse; const char kind : order) {
      if (kind == 'S') columns.push_back(sparse_cross_column(context, s++, sparse));
      if (kind == 'D') columns.push_back(dense_cross_column(context.input(d++)));
      if (kind != 'R') continue;
      columns.push_back({context.input(r), as_int64(context.input(ragged + r))});
      require_rank(columns.back().values.shape(), 1, "the values of a ragged column");
      check_row_splits(columns.back().splits, context.input(r++).size());
    }
    Ragged crosses = cross(context, std::move(columns));
    context.set_output(0, std::move(crosses.values));
    context.set_output(1, splits_as(splits_dtype, std::move(crosses.splits[0])));
  };
}

}  // namespace

void add_cross_kernels(Device& device) {
  for (const char* op : {"SparseCross", "SparseCrossV2", "SparseCrossHashed"})
    device.add(op, make_sparse_cross);
  device.add("RaggedCross", make_ragged_cross);
}

}  // namespace headrace::cpu
