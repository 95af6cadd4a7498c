#pragma once

#include <headrace/session.h>

#include "cli/model.h"

namespace headrace::cli {

/// What `opt` does besides when it writes a SavedModel: it keeps every signature unless told which
/// to keep, and runs the `--init` nodes so as to save what they set.
class FolderOutput {
 public:
  /// Gives `model` the values that the passes are to see, and drops the signatures that go.
  FolderOutput(SavedModel& model, const Options& options);

  const Request& request() const { return request_; }
  void save(Module optimized) const;

 private:
  const SavedModel& model_;
  bool keeps_signatures_;
  Request request_;
  Session session_;
};

}  // namespace headrace::cli
