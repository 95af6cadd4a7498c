#include "python/native/element_form.h"

#include "core/fail.h"
#include "python/native/packed_values.h"

namespace headrace::python {

ElementForm::ElementForm(nb::handle recipe) {
  if (recipe.is_none() || recipe.is(Py_Ellipsis)) {
    kind_ = recipe.is_none() ? Kind::kNone : Kind::kFlat;
    return;
  }
  if (!nb::isinstance<nb::tuple>(recipe)) {
    position_ = nb::cast<std::size_t>(recipe);
    return;
  }
  const nb::object items = recipe[0];
  const nb::object keys = recipe[1];
  const nb::object convert = recipe[2];
  kind_ = keys.is_none() ? Kind::kTuple : Kind::kDict;
  for (std::size_t i = 0; i < nb::len(items); ++i) {
    items_.emplace_back(nb::object(items[i]));
    if (kind_ == Kind::kDict) keys_.emplace_back(keys[i]);
  }
  if (!convert.is_none()) convert_ = convert;
}

nb::object ElementForm::build(std::vector<Tensor>& components) const {
  if (kind_ == Kind::kComponent) {
    if (position_ >= components.size())
      reject("an element has only {} components, fewer than its structure", components.size());
    return component_to_numpy(std::move(components[position_]));
  }
  if (kind_ == Kind::kNone) return nb::none();
  if (kind_ == Kind::kFlat) {
    if (components.size() == 1) return component_to_numpy(std::move(components[0]));
    nb::list items;
    for (Tensor& component : components) items.append(component_to_numpy(std::move(component)));
    return nb::tuple(items);
  }
  nb::object container = build_container(components);
  if (!convert_.is_valid()) return container;
  return entering_python([&] { return convert_(container); });
}

nb::object ElementForm::build_container(std::vector<Tensor>& components) const {
  nb::object container =
      stolen(kind_ == Kind::kDict ? PyDict_New() : PyTuple_New(std::ssize(items_)));
  for (std::size_t i = 0; i < items_.size(); ++i) {
    nb::object item = items_[i].build(components);
    if (kind_ == Kind::kTuple) {
      PyTuple_SET_ITEM(container.ptr(), i, item.release().ptr());
    } else if (PyDict_SetItem(container.ptr(), keys_[i].ptr(), item.ptr()) < 0) {
      throw nb::python_error();
    }
  }
  return container;
}

}  // namespace headrace::python
