// Who is writing, and with which statements.
#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>

#include "lakewake/formats/table.h"

namespace lakewake {

struct Author {
  // Each Iceberg commit writes the outlines of all retained snapshots again.
  static constexpr size_t kLongestOutline = 200;
  static constexpr size_t kLongestText = 2'000;

  std::string user;
  std::string job;
  std::string outline;  // The statement without its literals.
  std::string text;     // The statement with its literals, which only the catalog may store.
  // The entries that a statement with literals has read. The empty id stands for any path.
  std::set<std::string> read_ids;

  // Adds another statement of the same commit, unless it repeats the last one.
  void Add(const Author& next);
  // What the table's own files may record.
  Provenance With(std::optional<RowTally> rows) const;
  bool has_literals() const { return !text.empty() && text != outline; }
};

// Cuts text to `characters`, the last three of which are then dots.
std::string Abridged(const std::string& text, size_t characters);

// The user of whoever opens a warehouse directly: "administrator (ann)", with the login of the operating system.
const std::string& AdministratorAsAuthor();

}  // namespace lakewake
