#pragma once

#include "workbench/report/optimization.h"

// What a page's script draws.
namespace headrace::workbench {

/// A module for the viewer, in the form that items.js reads. Nodes that `other` lacks, or has in
/// another form, are marked; it may be null.
Json module_data(const Module& module, const Module* other = nullptr,
                 const NodeSeconds& seconds = {});

Json sketch_data(const Sketch& sketch);

}  // namespace headrace::workbench
