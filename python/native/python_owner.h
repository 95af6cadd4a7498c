#pragma once

#include <headrace/tensor.h>

#include "python/native/native.h"

namespace headrace::python {

/// Keeps a Python object alive for a kernel or a tensor, which any thread may be the last to drop.
class PythonOwner final : public Object {
 public:
  explicit PythonOwner(nb::object object) : object_(object.release()) {
    kernels_may_need_gil = true;
  }
  PythonOwner(const PythonOwner&) = delete;
  PythonOwner& operator=(const PythonOwner&) = delete;
  ~PythonOwner() override {
    const WithGil with_gil;
    entering_python([this] { object_.dec_ref(); });
  }

  nb::handle get() const { return object_; }

 private:
  nb::handle object_;
};

}  // namespace headrace::python
