#pragma once

namespace headrace {

/// Lists of pass names, which import adds to an `OptionsDataset` from its serialized options.
inline constexpr const char* kEnabledPassesAttr = "_enabled_passes";
inline constexpr const char* kDisabledPassesAttr = "_disabled_passes";

}  // namespace headrace
