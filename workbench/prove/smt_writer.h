#pragma once

#include "workbench/subject.h"

namespace headrace::workbench {

/// An SMT-LIB script that is satisfiable if two graphs of elementwise ops can give other bits for
/// one element of their feeds, any NaN being equal to any other. It then prints the feeds' bits. An
/// op whose formula the theories lack stands as a function of which nothing is known. Throws if a
/// node may fail, or has a dtype that they lack.
std::string difference_script(const Subject& before, const Module& after);

}  // namespace headrace::workbench
