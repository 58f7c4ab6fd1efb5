#pragma once

#include <string_view>

#include "lakewake/base/time.h"

namespace lakewake::pipelines {

// The first time to come, after `since`, that a schedule such as '5 MINUTES' or 'USING CRON 0 9 * * MON-FRI UTC' names.
// An interval counts from `since`. Throws UsageError for a schedule that is malformed or never comes.
Timestamp NextTime(std::string_view schedule, Timestamp since);

}  // namespace lakewake::pipelines
