#include <headrace/ops.h>

#include "core/fail.h"
#include "datasets/dataset.h"
#include "datasets/sources/replayed_source.h"
#include "formats/codecs.h"
#include "ops/cpu/data/tensor_wire.h"
#include "ops/shapes/schemas.h"
#include "python/native/arrays.h"
#include "python/native/handles.h"
#include "python/native/python_owner.h"

// The ops by which a pipeline calls Python. Their `token` names a callback of this process.
namespace headrace::python {
namespace {

constexpr const char* kCallOp = "_PythonCall";
constexpr const char* kSourceOp = "_PythonDataset";

template <class Work>
auto in_callback(const Work& work) {
  const WithGil with_gil;
  try {
    return entering_python(work);
  } catch (const nb::python_error& error) {
    if (error.matches(PyExc_StopIteration)) fail(ErrorCode::kOutOfRange, "it raised StopIteration");
    throw_as_error(error, ErrorCode::kInvalidArgument);
  }
}

struct PythonCallback {
  explicit PythonCallback(const Node& node) {
    in_callback([&] {
      const nb::object find = nb::module_::import_("headrace.data._callbacks").attr("callback_of");
      const nb::object callback = find(node.attr<std::string>("token"));
      function = std::make_shared<PythonOwner>(callback.attr("function"));
      result = fmt::format("a result of {}", nb::str(callback).c_str());
    });
  }

  std::shared_ptr<PythonOwner> function;
  std::string result;  // what errors call one
};

/// The GIL must be held.
void take_results(const PythonCallback& callback, nb::handle results, std::span<const Type> types,
                  Components& tensors) {
  if (nb::len(results) != types.size())
    reject("it gives {} values, but {} are declared", nb::len(results), types.size());
  tensors.resize(types.size());
  for (std::size_t i = 0; i < types.size(); ++i) {
    // A sparse or ragged tensor comes as the bytes of a TensorProto.
    const bool is_variant = types[i].dtype == DType::kVariant;
    const DType given = is_variant ? DType::kString : types[i].dtype;
    tensors[i] = borrow_tensor(results[i], given, callback.result).tensor.owned();
    if (is_variant) tensors[i] = cpu::parse_tensor(tensors[i].item<std::string>(), DType::kVariant);
    if (!types[i].admits(tensors[i]))
      reject("{} is {} where {} is declared", callback.result, to_string(Type::of(tensors[i])),
             to_string(types[i]));
  }
}

Kernel make_python_call(const KernelSetup& setup) {
  return
      [callback = PythonCallback(setup.node), types = setup.node.outputs](KernelContext& context) {
        Components tensors = owned_inputs(context, 0, context.input_count());
        in_callback([&] {
          const nb::tuple arrays(to_numpy(tensors));
          const nb::object results = entering_python([&] {
            return nb::steal(PyObject_CallObject(callback.function->get().ptr(), arrays.ptr()));
          });
          if (!results.is_valid()) throw nb::python_error();
          take_results(callback, results, types, tensors);
        });
        for (int i = 0; i < std::ssize(tensors); ++i) context.set_output(i, std::move(tensors[i]));
      };
}

class PythonElements final : public ReplayedSource {
 public:
  PythonElements(PythonCallback start, std::vector<Type> types)
      : start_(std::move(start)), types_(std::move(types)) {}

 private:
  bool generate(Components& element, Cancellation& /*cancellation*/) override {
    return in_callback([&] {
      has_ended_ = true;  // if it cannot be started
      if (!iterator_) {
        const nb::object items = entering_python([&] { return start_.function->get()(); });
        iterator_.emplace(entering_python([&] { return nb::iter(items); }));
      }
      has_ended_ = false;
      const nb::object item = nb::steal(PyIter_Next(iterator_->get().ptr()));
      if (PyErr_Occurred()) throw nb::python_error();
      has_ended_ = !item.is_valid();
      if (!has_ended_) take_results(start_, item, types_, element);
      return !has_ended_;
    });
  }
  void abandon() override { iterator_.reset(); }

  PythonCallback start_;
  std::vector<Type> types_;
  std::optional<PythonOwner> iterator_;
};

DatasetKernel make_python_source(const KernelSetup& setup) {
  return [start = PythonCallback(setup.node), types = DeclaredElement(setup.node).types()](
             const KernelContext& /*context*/) -> Dataset {
    return {[=] { return std::make_unique<PythonElements>(start, types); }, false};
  };
}

void add_callback_ops() {
  const auto refuse = [](const Node& /*node*/, Rewriter& /*rewriter*/) -> std::vector<Value> {
    fail(ErrorCode::kUnimplemented, "it calls Python, which a GraphDef cannot hold");
  };
  op_registry().add(
      OpDef(kCallOp, "input: *Tin -> output: *output_types", kStateful | kUnbounded)
          .shapes(output_shapes_attr)
          .sensitivity([](const Node& /*node*/, int /*input*/) { return Sensitivity::kStep; })
          .exported_as(refuse));
  op_registry().add(OpDef(kSourceOp, "-> handle: variant").shape(scalar_shape).exported_as(refuse));
  cpu_device().add(kCallOp, make_python_call);
  add_dataset(cpu_device(), kSourceOp, make_python_source);
  kernels_may_need_gil = true;
}

}  // namespace

void bind_callbacks(nb::module_& module) {
  module.def("add_callback_ops", add_callback_ops);
  // Only for a pickle, which has the callbacks too.
  module.def("graph_def_with_callbacks", [](const Scope& scope) {
    Allowance allowance;
    const std::string bytes = write_graph_def(scope.whole_module(), false, allowance);
    return nb::bytes(bytes.data(), bytes.size());
  });
}

}  // namespace headrace::python
