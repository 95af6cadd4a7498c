#pragma once

#include "workbench/inputs/landmarks.h"
#include "workbench/subject.h"

namespace headrace::workbench {

struct ShapeChoice {
  std::string label;
  std::map<std::string, Shape> shapes;  // by feed
};

/// Other shapes that the subject's feeds are declared to take, each choice once. The graph itself
/// may well refuse some.
std::vector<ShapeChoice> shapes_to_try(const Subject& subject, const Landmarks& landmarks);

/// The tensor, cut or repeated along each axis. It must have the rank, and must not be empty.
Tensor resized(const Tensor& tensor, const Shape& shape);

}  // namespace headrace::workbench
