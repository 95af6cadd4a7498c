#pragma once

// Between the emulator and a kernel that the host's compiler has built, without standard headers.
namespace headrace::emulated {

struct Coordinates {
  unsigned x, y, z;
};

/// What each lane of a warp gave to an exchange.
struct WarpValues {
  unsigned long long of_lane[32];
  unsigned lanes;  // those that took part
};

/// The running thread's view of its launch.
struct ThreadView {
  Coordinates thread, block, block_size, grid_size;
  unsigned lane;
  void* dynamic_shared;
  /// Returns how many threads gave a `vote`.
  int (*barrier)(bool vote);
  const WarpValues* (*exchange)(unsigned lanes, unsigned long long value);
};

struct KernelEntry {
  struct Parameter {
    unsigned size;  // 0 after the last
    bool is_pointer;
  };

  void (*run)(void** arguments);
  const Parameter* parameters;
  const ThreadView** view;
  char* shared_begin;
  char* shared_end;
};

}  // namespace headrace::emulated
