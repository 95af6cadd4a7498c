#pragma once

#include "workbench/check/experiment.h"

namespace headrace::workbench {

/// The first rewrite after which the results differ. The subject has the finding's feeds.
PassEvent find_culprit(const Subject& subject, const Trial& trial, const CheckOptions& options,
                       const Progress& progress);

/// The smallest subject found that still differs under `trial`. Its placeholders carry their
/// samples.
Subject reduce(Subject subject, const Trial& trial, const PassEvent& culprit,
               const CheckOptions& options);

/// Only what the subject needs, with each feed a placeholder that carries its value.
Subject with_samples(const Subject& subject);

}  // namespace headrace::workbench
