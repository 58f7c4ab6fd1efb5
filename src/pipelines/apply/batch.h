// The changes that one APPLY CHANGES has to apply.
#pragma once

#include <string>
#include <string_view>

#include "lakewake/pipelines/apply/frames.h"
#include "lakewake/pipelines/apply/layout.h"

namespace lakewake::pipelines {

// In a row's `lacks`, one of these stands for each column of the layout. `lacks` is NULL if all are given.
constexpr char kGivenMark = '0';
constexpr char kAbsentMark = '1';       // The row has no such column.
constexpr char kUnavailableMark = '2';  // Its value is unchanged, and was left out.

// The source is read once, into the frame `lakewake$batch`. It has the layout's columns, and then
//
//   seq     which orders the rows of a key
//   del     whether the row is a delete, in which case only its keys have values
//   lacks   if the source is decoded
//   made    the time of the row's commit, if the source gives each commit apart
//   is_new  whether the row is one of a stream's inserts, if the source is ordered
//
// The value of AS OF is the `seq` of the frame `lakewake$as_of`.
class Batch {
 public:
  // Throws DataError for rows that cannot be ordered. The arguments must outlive it.
  Batch(const Frames& frames, const ApplyRequest& request, const Source& source, const Layout& layout);

  const Frames& frames() const { return frames_; }
  const ApplyRequest& request() const { return request_; }
  const Source& source() const { return source_; }
  const Layout& layout() const { return layout_; }

  // Whether it is known that each key has one row, and that no key or sequence value is NULL.
  bool has_distinct_keys() const { return has_distinct_keys_; }
  // Whether some row may lack a column.
  bool is_narrow() const { return is_narrow_; }
  // Of the source's last commit.
  Timestamp time() const { return time_; }

  // SQL for a row's `lacks`, and for the time of its commit.
  std::string Lacks() const;
  std::string RowTime() const;
  // SQL for a sequence value of the source's type, in that of the layout.
  std::string AsSequence(const std::string& value) const;

  // Throws DataError, with the first row of `rows`, if there is one. They have the layout's columns, `seq` and `del`.
  void RefuseAny(const std::string& rows, std::string_view problem) const;
  std::string_view RivalsProblem() const;

 private:
  void KeepDate() const;
  void KeepRows();
  void ReplaceDeletes();
  void ComposeRows(sql::Composer& query, sql::Tokens source) const;
  void ComposeSourceRows(sql::Composer& query, sql::Tokens source) const;
  std::string DecodedLacks() const;
  void KeepAsBatch(sql::Result& result);
  void Check() const;

  const Frames& frames_;
  const ApplyRequest& request_;
  const Source& source_;
  const Layout& layout_;
  Timestamp time_;
  bool has_distinct_keys_ = false;
  bool is_narrow_ = false;
  bool has_stream_deletes_ = false;
};

}  // namespace lakewake::pipelines
