#pragma once

#include <span>
#include <string>

namespace headrace::cuda {

/// What NVRTC is asked to make for a card.
struct Architecture {
  /// For a card of this compute capability, 90 for 9.0, by the installed NVRTC. It needs no GPU.
  static Architecture for_card(int capability);
  /// The same, by an NVRTC that knows these. Throws if the card is older than all.
  static Architecture for_card(int capability, std::span<const int> known);

  /// "sm_90", or "compute_90" for PTX.
  std::string name() const;

  int number;
  /// For a card that NVRTC does not know. The driver compiles the PTX of an older one for it.
  bool is_ptx;
};

}  // namespace headrace::cuda
