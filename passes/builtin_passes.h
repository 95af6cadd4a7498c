#pragma once

#include <headrace/pass.h>

namespace headrace {

Pass constant_folding_pass();
Pass cse_pass();
Pass dead_code_pass();
Pass filter_fusion_pass();
Pass identity_elimination_pass();
Pass inline_pass();

}  // namespace headrace
