#pragma once

#include <headrace/fusion.h>

namespace headrace {

/// As `leaders_of`, for the nodes that `may_lead` accepts.
std::vector<const Node*> leaders_that(const Rewriter& rewriter, const Region& region,
                                      const std::function<bool(const Node&)>& may_lead);

/// Puts gathers, pads and their like at the heads of one graph's regions, if it is to run on a GPU.
class IndexingHeads {
 public:
  IndexingHeads(const Rewriter& rewriter, const PassContext& context);

  Region added_to(Region region) const;

 private:
  const Rewriter& rewriter_;
  bool is_for_gpu_;
};

}  // namespace headrace
