#pragma once

#include <mutex>
#include <string>

#include "test/cuda/emulator/controls.h"
#include "test/cuda/emulator/streams.h"

// What the parts of the emulated GPU share.
namespace headrace::emulated {

/// No float or index that a test expects is made of these bytes.
inline constexpr int kPoison = 0xf7;

/// Held by each call, and while work runs.
std::unique_lock<std::recursive_mutex> lock_device();

/// Ends the process for what a GPU would answer with undefined behaviour or a dead context.
[[noreturn]] void fault(const std::string& what);

/// Whether these bytes are in one allocation on the device, or in pinned memory.
bool is_device_memory(const void* data, std::size_t bytes);
bool is_pinned_memory(const void* data);
/// Lets this thread touch device memory, where the CPU has protection keys to forbid it.
void set_device_access(bool is_allowed);

bool is_capturing(cudaStream_t stream);
/// As `enqueue`, for work that is done as early as its order allows.
void enqueue_urgent(cudaStream_t stream, std::function<void()> work);

}  // namespace headrace::emulated
