#include "ops/fusion/index_map.h"

#include <numeric>

#include "ops/shapes/slices.h"

namespace headrace {

IndexMap::Affine IndexMap::along(int axis, std::int64_t offset) const {
  Affine position{zero().steps, offset};
  position.steps[axis] = 1;
  return position;
}

IndexMap IndexMap::joined() const {
  IndexMap map = *this;
  std::vector<Affine*> numbers = {&map.place};
  for (Coordinate& coordinate : map.coordinates) {
    numbers.push_back(&coordinate.position);
    if (coordinate.table != kNone) numbers.push_back(&coordinate.entry);
  }
  std::vector<Dims> steps;
  steps.reserve(numbers.size());
  for (const Affine* number : numbers) steps.push_back(number->steps);
  join_axes(map.axes, steps);
  for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i]->steps = steps[i];
  return map;
}

std::int64_t IndexMap::run_length() const {
  std::int64_t length = axes.back();
  const auto align_with = [&](const Affine& number) {
    length = std::gcd(length, number.offset);
    for (int axis = 0; axis + 1 < axes.size(); ++axis)
      length = std::gcd(length, number.steps[axis]);
  };
  align_with(place);
  std::int64_t step = place.steps.back();
  for (const Coordinate& coordinate : coordinates) {
    const bool is_looked_up = coordinate.table != kNone;
    if (is_looked_up && coordinate.entry.steps.back() != 0) return 1;
    if (coordinate.position.steps.back() == 0) {
      length = std::gcd(length, coordinate.stride);
      continue;
    }
    if (is_looked_up || coordinate.edge != Edge::kFill || coordinate.position.steps.back() != 1)
      return 1;
    step += coordinate.stride;
    length = std::gcd(length, coordinate.limit);
    align_with(coordinate.position);
  }
  return step == 1 && source != kNone ? length : 1;
}

}  // namespace headrace
