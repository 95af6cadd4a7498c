#include "cli/op_reference.h"

#include <algorithm>

#include <fmt/ranges.h>

#include <headrace/ops.h>
#include <headrace/session.h>

#include "ops/elementwise/elementwise_op.h"
#include "ops/fusion/indexing.h"
#include "ops/shapes/reductions.h"
#include "ops/state/optimizer_rules.h"

namespace headrace::cli {
namespace {

constexpr std::string_view kOpReferenceHead = R"(# Ops

`make op-docs` writes this page from the registry, with `headrace ops --markdown`. The ops have TensorFlow's names,
attributes and results, apart from [these differences](op-differences.md). Most whose names start with `_` are Headrace's own.

In a signature, a type is a dtype, an attribute that holds one (`T`), several tensors of one type (`N*T`), a list of
any types (`*Targs`) or a variable (`&T`). Attributes that have no default are not listed. An op with a CUDA kernel
may still [run on the CPU](../guide/cuda.md#placement) for some dtypes and attributes.

| Op | Signature | Defaults | Devices |
|---|---|---|---|
)";

/// Repeats the CUDA module's table for builds that lack it. A test compares the two.
bool is_listed_for_cuda(const std::string& op) {
  constexpr std::string_view kOthers =
      " AddN ArgMax ArgMin Assign AssignAdd AssignAddVariableOp AssignSub AssignSubVariableOp "
      "AssignVariableOp AvgPool AvgPoolGrad BatchMatMul BatchMatMulV2 BatchMatMulV3 BiasAdd "
      "BiasAddGrad Bincount Case Cast ConcatV2 Conv2D Conv2DBackpropFilter Conv2DBackpropInput "
      "Cumprod Cumsum DepthwiseConv2dNative DepthwiseConv2dNativeBackpropFilter "
      "DepthwiseConv2dNativeBackpropInput Einsum EnsureShape ExpandDims Fill FusedBatchNorm "
      "FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3 FusedBatchNormV2 "
      "FusedBatchNormV3 Identity IdentityN If LogSoftmax MatMul MaxPool MaxPoolGrad OnesLike Pack "
      "PartitionedCall PlaceholderWithDefault ReadVariableOp Reshape ResourceGather "
      "ResourceStridedSliceAssign ScatterNd Select Slice Snapshot Softmax "
      "SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits Split Squeeze "
      "StatefulPartitionedCall StatelessCase StatelessIf StatelessWhile StopGradient StridedSlice "
      "StridedSliceAssign StridedSliceGrad TensorScatterAdd TensorScatterUpdate "
      "TensorStridedSliceUpdate UnsortedSegmentSum While XlaDynamicUpdateSlice ZerosLike "
      "_Attention _Fused _Product _ToDevice _ToHost ";
  bool is_optimizer = false;
  optimizers::for_each_op(
      [&]<template <class> class>(const std::string& name, const char* /*option*/) {
        is_optimizer |= name == op;
      });
  return is_optimizer || find_elementwise_op(op) || find_indexing_op(op) || reduction_of(op) ||
         kOthers.find(' ' + op + ' ') != std::string_view::npos;
}

std::string signature_part(const std::vector<ArgDef>& args) {
  std::string text;
  for (const ArgDef& arg : args) {
    text += fmt::format("{}{}: {}{}{}{}", text.empty() ? "" : ", ", arg.name, arg.is_ref ? "&" : "",
                        arg.count_attr, arg.is_variadic() ? "*" : "",
                        arg.type_attr.empty() ? to_string(arg.dtype) : arg.type_attr);
  }
  return text;
}

std::string default_text(const Attr& value) {
  if (const auto* number = value.get_if<std::int64_t>()) return fmt::to_string(*number);
  if (const auto* number = value.get_if<float>()) return fmt::to_string(*number);
  if (const auto* flag = value.get_if<bool>()) return fmt::to_string(*flag);
  if (const auto* text = value.get_if<std::string>()) return fmt::format("{:?}", *text);
  if (const auto* dtype = value.get_if<DType>()) return to_string(*dtype);
  if (const auto* shape = value.get_if<Shape>()) return to_string(*shape);
  if (const auto* tensor = value.get_if<Tensor>()) return to_string(*tensor);
  const auto* list = value.get_if<Attr::List>();
  if (!list) return "none";
  std::vector<std::string> items(list->size());
  std::ranges::transform(*list, items.begin(), default_text);
  return fmt::format("[{}]", fmt::join(items, ","));
}

}  // namespace

std::string op_reference() {
  std::string page(kOpReferenceHead);
  for (const std::string& name : op_registry().names()) {
    const OpDef& def = op_registry().find(name);
    std::vector<std::string> defaults;
    defaults.reserve(def.defaults.size());
    for (const auto& [attr, value] : def.defaults)
      defaults.push_back(fmt::format("`{}={}`", attr, default_text(value)));
    const bool runs =
        cpu_device().has_kernel(name) || (def.traits & kBoundary) != 0 || def.composite;
    page += fmt::format("| `{}` | `({}) -> ({})` | {} | {}{} |\n", name, signature_part(def.inputs),
                        signature_part(def.outputs), fmt::join(defaults, " "),
                        runs ? "cpu" : "none", is_listed_for_cuda(name) ? ", cuda" : "");
  }
  return page;
}

}  // namespace headrace::cli
