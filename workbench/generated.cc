#include "workbench/generated.h"

#include <headrace/datasets.h>
#include <headrace/formats.h>

#include "formats/scanner.h"
#include "workbench/inputs/seeded_inputs.h"

namespace headrace::workbench {
namespace {

constexpr std::int64_t kMatrixSide = 192;
constexpr int kMostMatrices = 1000;  // 150 MB

Expr times_random_matrix(const Expr& x, std::mt19937& engine) {
  Builder& builder = x.builder();
  return builder.op(
      "MatMul",
      {x, builder.constant(seeded_tensor(DType::kFloat32, x.shape(), Values::kOrdinary, engine))});
}

void build_wide(Builder& builder, int size) {
  std::mt19937 engine(1);
  const Expr x = builder.placeholder("x", DType::kFloat32, {kMatrixSide, kMatrixSide});
  for (int i = 0; i < size; ++i) times_random_matrix(x, engine);
}

void build_deep(Builder& builder, int size) {
  std::mt19937 engine(1);
  Expr x = builder.placeholder("x", DType::kFloat32, {kMatrixSide, kMatrixSide});
  for (int i = 0; i < size; ++i) x = builder.op("Tanh", {times_random_matrix(x, engine)});
}

void build_variables(Builder& builder, int size) {
  for (int i = 0; i < size; ++i)
    builder.op("VariableV2", {}, {{"dtype", DType::kFloat32}, {"shape", Shape()}});
}

void build_filters(Builder& builder, int size) {
  DatasetExpr dataset = DatasetExpr::from_tensors({builder.constant(5)}).repeat();
  for (int i = 0; i < size; ++i) dataset = dataset.filter([](Expr x) { return x - 5 >= 0; });
}

struct Generator {
  std::string_view kind;
  void (*build)(Builder&, int size);
  int default_size;
  int largest_size;
};

constexpr auto kGenerators =
    std::to_array<Generator>({{"wide", build_wide, 16, kMostMatrices},
                              {"deep", build_deep, 16, kMostMatrices},
                              {"variables", build_variables, 1000, 100'000},
                              {"filters", build_filters, 50, 1000}});

}  // namespace

Module load_or_generate(const std::string& source) {
  if (!source.starts_with(kGeneratedPrefix)) return load_module(source);
  const std::string_view rest = std::string_view(source).substr(kGeneratedPrefix.size());
  const std::string_view kind = rest.substr(0, rest.find(':'));
  const auto* generator = std::ranges::find(kGenerators, kind, &Generator::kind);
  if (generator == kGenerators.end()) {
    fail(ErrorCode::kNotFound,
         "'{}' is not a generated graph: there are wide, deep, variables and filters", kind);
  }
  const int size =
      kind == rest ? generator->default_size : parse_number<int>(rest.substr(kind.size() + 1));
  if (size < 1 || size > generator->largest_size)
    reject("the size of '{}' must be from 1 to {}, not {}", kind, generator->largest_size, size);
  Module module(op_registry());
  Builder builder(module);
  generator->build(builder, size);
  return module;
}

}  // namespace headrace::workbench
