#pragma once

#include "test/cuda/emulator/device.h"
#include "test/cuda/emulator/kernel_abi.h"

namespace headrace::emulated {

inline constexpr unsigned kMostBlockThreads = 1024;

/// Runs a launch, block by block, with each thread of a block as a fiber.
void run_grid(const KernelEntry& kernel, dim3 blocks, dim3 threads, void** arguments,
              std::size_t shared_bytes);

}  // namespace headrace::emulated
