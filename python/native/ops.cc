#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/vector.h>

#include <headrace/kernel.h>
#include <headrace/ops.h>
#include <headrace/session.h>

#include "core/fail.h"
#include "python/native/arrays.h"
#include "python/native/attrs.h"
#include "python/native/handles.h"

// Ops that are defined in Python.
namespace headrace::python {
namespace {

/// Runs `work` with the GIL. What the user's code raises there is a fault of the node.
template <class Work>
auto in_users_op(const Work& work) {
  const WithGil with_gil;
  try {
    return entering_python(work);
  } catch (const nb::python_error& error) {
    throw_as_error(error, ErrorCode::kInvalidArgument);
  }
}

/// Never released, like the op itself, which outlives the interpreter.
nb::handle kept_for_ever(const nb::callable& function) { return nb::object(function).release(); }

OpDef python_op(const std::string& name, const std::string& inputs, const nb::dict& defaults,
                unsigned traits) {
  OpDef def(name, inputs + " -> output: *", traits);
  def.defaults = attrs_from_python(defaults);
  return def;
}

void register_op(OpDef def, bool replaces) {
  const std::string name = def.name;
  replaces ? op_registry().replace(std::move(def)) : op_registry().add(std::move(def));
  if (replaces) cpu_device().remove(name);
}

/// `formula(inputs, attrs)` returns the results.
void add_composite(const std::string& name, const std::string& inputs, const nb::dict& defaults,
                   const nb::callable& formula, bool replaces) {
  const auto rule = [callee = kept_for_ever(formula)](const Node& node,
                                                      const std::vector<Expr>& arguments) {
    return in_users_op([&] {
      Builder& builder = arguments[0].builder();
      const TemporaryScope scope({nullptr, &builder.module(), &builder.graph(), &builder});
      std::vector<PortHandle> ports;
      for (const Expr& argument : arguments)
        ports.emplace_back(NodeHandle{scope.get(), &argument.node()}, 0);
      std::vector<Expr> results;
      for (const auto& [result, port] :
           nb::cast<std::vector<PortHandle>>(callee(ports, attrs_to_python(node.attrs)))) {
        if (result.scope != scope.get()) reject("its formula returns a Value of another graph");
        results.push_back(result.expr(port));
      }
      return results;
    });
  };
  register_op(python_op(name, inputs, defaults, 0).formula(rule).fuses_as(FusionRole::kElementwise),
              replaces);
}

std::vector<Type> types_from_python(nb::handle rule, const Node& node) {
  return in_users_op([&] {
    nb::list inputs;
    for (const Value& input : node.inputs)
      inputs.append(nb::make_tuple(to_string(input.dtype()), shape_to_python(input.shape())));
    std::vector<Type> types;
    for (const nb::handle output : rule(inputs, attrs_to_python(node.attrs))) {
      types.push_back(
          {parse_dtype(nb::cast<std::string>(output[0])).value(), shape_from_python(output[1])});
    }
    return types;
  });
}

Kernel numpy_kernel(nb::handle callee, const Node& node) {
  return [callee, attrs = node.attrs, outputs = node.outputs](KernelContext& context) {
    in_users_op([&] {
      nb::list arrays;
      for (int i = 0; i < context.input_count(); ++i)
        arrays.append(to_numpy(context.input(i).owned()));
      const nb::object keywords = attrs_to_python(attrs);
      const nb::object results = entering_python([&] { return callee(arrays, keywords); });
      if (nb::len(results) != outputs.size())
        reject("its kernel returns {} values, but {} are declared", nb::len(results),
               outputs.size());
      for (int i = 0; i < std::ssize(outputs); ++i) {
        const BorrowedTensor result =
            borrow_tensor(results[i], outputs[i].dtype, fmt::format("result {} of its kernel", i));
        if (!outputs[i].admits(result.tensor)) {
          reject("result {} of its kernel is {}, but is declared {}", i,
                 to_string(Type::of(result.tensor)), to_string(outputs[i]));
        }
        context.set_output(i, result.tensor.owned());
      }
    });
  };
}

/// `types(inputs, attrs)` maps pairs of a dtype and a shape, and `kernel(inputs, attrs)` arrays.
void add_numpy_op(const std::string& name, const std::string& inputs, const nb::dict& defaults,
                  const nb::callable& types, const nb::callable& kernel, bool is_stateful,
                  bool replaces) {
  OpDef def = python_op(name, inputs, defaults, is_stateful ? kStateful : 0);
  def.types(
      [rule = kept_for_ever(types)](const Node& node) { return types_from_python(rule, node); });
  // It may do anything with the last bit of an input.
  def.sensitivity([](const Node& /*node*/, int /*input*/) { return Sensitivity::kStep; });
  def.exported_as([](const Node& /*node*/, Rewriter& /*rewriter*/) -> std::vector<Value> {
    fail(ErrorCode::kUnimplemented,
         "it has only a NumPy kernel, which a GraphDef cannot hold; write .hr");
  });
  register_op(std::move(def), replaces);
  kernels_may_need_gil = true;
  cpu_device().add(name, [callee = kept_for_ever(kernel)](const KernelSetup& setup) {
    return numpy_kernel(callee, setup.node);
  });
}

}  // namespace

void bind_ops(nb::module_& module) {
  module.def("add_composite", add_composite);
  module.def("add_numpy_op", add_numpy_op);
}

}  // namespace headrace::python
