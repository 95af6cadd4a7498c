#include <numeric>

#include <headrace/shape_rules.h>

#include "ops/cuda/kernels/helper_files.h"
#include "ops/cuda/products/attention_source.h"
#include "ops/cuda/products/matrix_views.h"
#include "ops/cuda/products/region_formula.h"
#include "ops/nn/fused_products.h"

// Short attention is one kernel, since launches are most of its cost. Long attention is worth the
// tensor cores, and is two calls of cuBLAS around a fused region.
namespace headrace::cuda {
namespace {

/// As `Problem` in attention.cuh.
struct AttentionProblem {
  static constexpr int kBatchAxes = 4;
  static constexpr int kMostOperands = 8;

  struct Strided {
    Strided() = default;
    explicit Strided(const AxesView& view) : data(Gpu::address(view.tensor)) {
      const Dims strides = view.broadcast_strides(kBatchAxes + 2);
      std::copy_n(strides.begin(), kBatchAxes, batch_strides.begin());
      row_stride = strides[kBatchAxes];
      col_stride = strides.back();
    }

    void* data = nullptr;
    std::array<std::int64_t, kBatchAxes> batch_strides{};
    std::int64_t row_stride = 0;
    std::int64_t col_stride = 0;
  };

  std::array<std::int64_t, kBatchAxes> batch = {1, 1, 1, 1};
  std::int64_t rows = 0;
  int depth = 0;
  int key_count = 0;
  int width = 0;
  Strided queries;
  Strided keys;
  Strided values;
  Strided out;
  std::array<Strided, kMostOperands> operands;
};

/// The inputs of one run. Throws unless their shapes fit together.
struct AttentionInputs {
  AttentionInputs(const Attention& attention, const KernelContext& context)
      : queries(context.input(Attention::kQueries), attention.input_axes[Attention::kQueries]),
        keys(context.input(Attention::kKeys), attention.input_axes[Attention::kKeys]),
        values(context.input(Attention::kValues), attention.input_axes[Attention::kValues]),
        scores(batched_product_shape(queries.shape, keys.shape)) {
    for (int input = Attention::kFirstOperand; input < context.input_count(); ++input)
      scores = broadcast_shape(scores, operands.emplace_back(context.input(input)).shape());
    result = batched_product_shape(scores, values.shape);
  }

  AxesView queries;
  AxesView keys;
  AxesView values;
  std::vector<Tensor> operands;
  Shape scores;
  Shape result;  // before it is transposed
};

class AttentionKernel {
 public:
  explicit AttentionKernel(const GpuSetup& setup)
      : attention_(setup.node),
        allows_tf32_(allows_tf32(setup.node)),
        steps_(
            [attention = attention_](const std::vector<Expr>& in, RegionPlans::Inputs /*inputs*/) {
              return std::vector{after_steps(attention, in[0], std::span(in).subspan(1))};
            }),
        otherwise_(on_the_host(setup)) {}

  void operator()(KernelContext& context) const {
    std::optional<AttentionInputs> inputs;
    bool is_ordinary = succeeds([&] { inputs.emplace(attention_, context); }) &&
                       inputs->result.rank() == attention_.result_axes.size();
    for (int input = 0; input < context.input_count(); ++input)
      is_ordinary &= context.input(input).size() > 0;
    Tensor result;
    if (is_ordinary) result = is_short(*inputs) ? in_one_kernel(*inputs) : by_products(*inputs);
    if (!result.has_value()) return otherwise_(context);
    context.set_output(0, std::move(result));
  }

 private:
  static bool is_short(const AttentionInputs& inputs) {
    constexpr std::int64_t kMostKeys = 2048;
    constexpr std::int64_t kMostScores = 1 << 20;
    const Shape& result = inputs.result;
    const std::int64_t keys = inputs.keys.shape.back();
    const std::int64_t all_rows = extent(result, 0, result.rank() - 1);
    // A single query reads each key once, which no tiling could better.
    const bool is_one_query = result[result.rank() - 2] == 1;
    return keys == inputs.scores.back() && keys <= kMostKeys &&
           all_rows <= (is_one_query ? kMostScores : kMostScores / keys) &&
           std::max(inputs.queries.shape.back(), result.back()) <= kLaunchThreads &&
           result.rank() <= AttentionProblem::kBatchAxes + 2 &&
           inputs.operands.size() <= AttentionProblem::kMostOperands;
  }

  Tensor in_one_kernel(const AttentionInputs& inputs) const {
    const Shape& shape = inputs.result;
    const int batch_rank = shape.rank() - 2;
    const AxesView out = allocate_transposed(DType::kFloat32, shape, attention_.result_axes);
    using Strided = AttentionProblem::Strided;
    AttentionProblem problem{.rows = shape[batch_rank],
                             .depth = static_cast<int>(inputs.queries.shape.back()),
                             .key_count = static_cast<int>(inputs.scores.back()),
                             .width = static_cast<int>(shape.back()),
                             .queries = Strided(inputs.queries),
                             .keys = Strided(inputs.keys),
                             .values = Strided(inputs.values),
                             .out = Strided(out),
                             .operands = {}};
    std::copy_n(shape.begin(), batch_rank, problem.batch.end() - batch_rank);
    for (int i = 0; const Tensor& operand : inputs.operands)
      problem.operands[i++] = Strided(AxesView(operand));

    // Several rows share their reads of keys and values, once there are blocks enough for the card.
    // With this many keys, a block has 36 KiB of shared memory at most.
    constexpr int kSharingRows = 4;
    constexpr int kMostSharedKeys = 1024;
    const std::int64_t heads = extent(shape, 0, batch_rank);
    const bool shares = problem.rows >= kSharingRows && problem.key_count <= kMostSharedKeys &&
                        heads * problem.rows >= kSharingRows * Context::get().multiprocessors;
    const int rows = shares ? kSharingRows : 1;
    // Every other stride of a dense tensor is a multiple of the length of its innermost axis.
    constexpr int kPackLanes = 4;
    const bool has_packs = problem.keys.row_stride == 1 && problem.values.col_stride == 1 &&
                           problem.depth % kPackLanes == 0 && problem.width % kPackLanes == 0;
    Gpu::current().launch_with(
        kAttentionFile.kernel(
            "attend", attention_definitions(attention_.steps, rows, has_packs ? kPackLanes : 1)),
        dim3(static_cast<unsigned>(heads * ceil_div(problem.rows, rows))), dim3(kLaunchThreads),
        sizeof(float) * rows * (problem.depth + problem.key_count), problem);
    return out.tensor;
  }

  /// No value where the GPU cannot do it.
  Tensor by_products(const AttentionInputs& inputs) const {
    const std::optional<ViewedProduct> scores = ViewedProduct::of(inputs.queries, inputs.keys);
    if (!scores) return {};
    Dims unmoved = scores->shape;
    std::iota(unmoved.begin(), unmoved.end(), 0);
    std::vector arguments = {scores->run(unmoved, allows_tf32_)};
    arguments.insert(arguments.end(), inputs.operands.begin(), inputs.operands.end());
    const std::vector<Tensor> weights = steps_(arguments);
    if (weights.empty()) return {};
    const std::optional<ViewedProduct> result =
        ViewedProduct::of(AxesView(weights[0]), inputs.values);
    return result ? result->run(attention_.result_axes, allows_tf32_) : Tensor();
  }

  Attention attention_;
  bool allows_tf32_;
  RegionFormula steps_;
  Kernel otherwise_;
};

}  // namespace

void add_attention_kernel(KernelTable& table) {
  table.add("_Attention",
            {[](const GpuSetup& setup) -> Kernel { return AttentionKernel(setup); },
             {},
             [](const Module& /*module*/, const Node& /*node*/) { return blas_obstacle(); }});
}

}  // namespace headrace::cuda
