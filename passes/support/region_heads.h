#pragma once

#include <headrace/fusion.h>

namespace headrace {

/// As `leaders_of`, for the nodes that `may_lead` accepts.
std::vector<const Node*> leaders_that(const Rewriter& rewriter, const Region& region,
                                      const std::function<bool(const Node&)>& may_lead);

}  // namespace headrace
