#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "lakewake/storage/storage.h"
#include "lakewake/storage/wrappers.h"

namespace lakewake {

using Counters = std::vector<std::pair<std::string_view, int64_t>>;

// What an operation has done so far. Safe to read while it runs.
struct Statistics {
  using Counter = std::atomic<int64_t>;

  std::shared_ptr<ReadCounts> reads = std::make_shared<ReadCounts>();  // Of data and delete files.

  Counter files_skipped = 0;  // Ruled out by a filter, and never opened.
  Counter bytes_skipped = 0;
  Counter rows_passed_over = 0;         // In opened files, but never decompressed.
  Counter rows_cancelled_early = 0;     // Copies that met in the window, and were never built.
  Counter rows_matched_by_lineage = 0;  // Of those, the ones that needed only their id and row version.
  Counter rows_deferred = 0;            // Left the window unmatched, as fingerprints.
  Counter rows_netted = 0;              // Built, and then cancelled or paired.
  Counter rows_streamed = 0;            // Built, and passed straight on.
  Counter change_files_used = 0;
  Counter compactions_skipped = 0;
  Counter fingerprint_bytes_spilled = 0;
  Counter row_bytes_spilled = 0;

  // Bytes of data files, for a progress bar.
  Counter work_done = 0;
  Counter work_total = 0;

  // Each counter but the last two, by name.
  Counters Named() const {
    return {{"files_read", reads->files},
            {"bytes_read", reads->bytes},
            {"files_skipped", files_skipped},
            {"bytes_skipped", bytes_skipped},
            {"rows_passed_over", rows_passed_over},
            {"rows_cancelled_early", rows_cancelled_early},
            {"rows_matched_by_lineage", rows_matched_by_lineage},
            {"rows_deferred", rows_deferred},
            {"rows_netted", rows_netted},
            {"rows_streamed", rows_streamed},
            {"change_files_used", change_files_used},
            {"compactions_skipped", compactions_skipped},
            {"fingerprint_bytes_spilled", fingerprint_bytes_spilled},
            {"row_bytes_spilled", row_bytes_spilled}};
  }
};

}  // namespace lakewake
