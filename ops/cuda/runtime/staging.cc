#include "ops/cuda/runtime/staging.h"

#include <algorithm>
#include <cstring>

namespace headrace::cuda {
namespace {

constexpr std::size_t kStagingBytes = std::size_t{32} << 20;
constexpr std::size_t kPieceBytes = std::size_t{1} << 20;
constexpr std::size_t kPieceAlignment = 256;

}  // namespace

Staging::Staging() {
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, kStagingBytes, cudaHostAllocDefault), "allocating pinned memory");
  memory_ = static_cast<std::byte*>(memory);
}

std::byte* Staging::take(std::size_t bytes, const Wait& wait) {
  if (used_ + bytes > kStagingBytes) {
    wait();
    complete();
  }
  const std::size_t end = used_ + (bytes + kPieceAlignment - 1) / kPieceAlignment * kPieceAlignment;
  return memory_ + std::exchange(used_, end);
}

void Staging::upload(void* to, const void* from, std::size_t bytes, cudaStream_t stream,
                     const Wait& wait) {
  for (std::size_t done = 0; done < bytes; done += kPieceBytes) {
    const std::size_t count = std::min(kPieceBytes, bytes - done);
    std::byte* staged = take(count, wait);
    std::memcpy(staged, static_cast<const std::byte*>(from) + done, count);
    check(cudaMemcpyAsync(static_cast<std::byte*>(to) + done, staged, count, cudaMemcpyHostToDevice,
                          stream),
          "copying to the GPU");
  }
}

void Staging::download(void* to, const void* from, std::size_t bytes, cudaStream_t stream,
                       const Wait& wait) {
  for (std::size_t done = 0; done < bytes; done += kPieceBytes) {
    const std::size_t count = std::min(kPieceBytes, bytes - done);
    std::byte* staged = take(count, wait);
    check(cudaMemcpyAsync(staged, static_cast<const std::byte*>(from) + done, count,
                          cudaMemcpyDeviceToHost, stream),
          "copying from the GPU");
    downloads_.push_back({static_cast<std::byte*>(to) + done, staged, count});
  }
}

void Staging::complete() {
  for (const auto& [to, staged, bytes] : downloads_) std::memcpy(to, staged, bytes);
  abandon();
}

void Staging::abandon() {
  downloads_.clear();
  used_ = 0;
}

}  // namespace headrace::cuda
