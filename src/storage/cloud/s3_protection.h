#pragma once

#include <string>

#include "lakewake/base/settings.h"

namespace lakewake {

// The headers with which S3 encrypts files and grants access to them, from Java's settings or from PyIceberg's.
struct S3Protection {
  Settings on_creation;  // For the request that creates a file.
  Settings on_access;    // For each other request that touches its content.
  std::string flaw;  // Why the settings cannot be honoured, starting with the name of one. Then there are no headers.

  static S3Protection AskedBy(const Settings& settings);
};

}  // namespace lakewake
