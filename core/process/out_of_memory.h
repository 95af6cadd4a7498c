#pragma once

#include <new>

#include <headrace/error.h>

namespace headrace {

/// What the library's entrances throw in place of a `std::bad_alloc`.
[[noreturn]] inline void fail_out_of_memory() {
  throw Error(ErrorCode::kResourceExhausted, "out of memory");  // too short to need allocating
}

}  // namespace headrace
