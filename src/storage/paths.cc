#include "lakewake/storage/paths.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "lakewake/base/error.h"
#include "lakewake/base/parallel.h"
#include "lakewake/base/settings.h"
#include "lakewake/base/text.h"

namespace lakewake {

UriParts SplitUri(std::string_view uri) {
  const size_t colon = uri.find_first_of(":/");
  if (colon == 0 || colon == std::string_view::npos || uri.substr(colon, 2) != ":/") return {{}, {}, uri};
  UriParts parts{uri.substr(0, colon), {}, uri.substr(colon + 1)};
  if (parts.path.starts_with("//")) {
    const size_t slash = std::min(parts.path.find('/', 2), parts.path.size());
    parts.host = parts.path.substr(2, slash - 2);
    parts.path.remove_prefix(slash);
  }
  return parts;
}

std::string WithoutFileScheme(std::string_view uri) {
  const UriParts parts = SplitUri(uri);
  return std::string(EqualsIgnoringCase(parts.scheme, "file") ? parts.path : uri);
}

bool IsRemote(std::string_view path) { return !SplitUri(path).scheme.empty(); }

int ReadersFor(std::string_view path) {
  constexpr int kRequestsAtOnce = 24;
  return IsRemote(path) ? kRequestsAtOnce : AvailableCores();
}

std::string PercentEncode(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool is_plain =
        (byte < 0x80 && std::isalnum(byte) != 0) || std::string_view("-._~").find(letter) != std::string_view::npos;
    encoded +=
        is_plain || kept.find(letter) != std::string_view::npos ? std::string(1, letter) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

std::string PercentDecode(std::string_view text) {
  const auto is_hex = [](char digit) { return std::isxdigit(static_cast<unsigned char>(digit)) != 0; };
  std::string decoded;
  for (size_t at = text.find('%'); at != std::string_view::npos; at = text.find('%')) {
    const std::string_view digits = text.substr(at + 1, 2);
    const bool escaped = digits.size() == 2 && std::ranges::all_of(digits, is_hex);
    decoded.append(text.substr(0, at)).append(escaped ? FromHex(digits) : "%");
    text.remove_prefix(at + (escaped ? 3 : 1));
  }
  return decoded.append(text);
}

std::string NormalizeLocation(std::string_view typed) {
  if (typed.empty()) throw UsageError("The path is empty. Name a file or a folder.");
  std::string path = WithoutFileScheme(typed);
  if (const UriParts uri = SplitUri(path); !uri.scheme.empty()) {
    const bool has_password = uri.host.find(':') != std::string_view::npos && uri.host.find(':') < uri.host.find('@');
    // A question mark that starts no "name=" is a wildcard, or part of a name.
    const size_t mark = path.find('?');
    const size_t after_name = mark == std::string::npos ? mark : path.find_first_of("=/", mark);
    if (has_password || (after_name != std::string::npos && path[after_name] == '=')) {
      throw UsageError(
          "A location must not hold credentials or options. Put them in the cloud's environment variables.");
    }
    while (path.ends_with('/') && path.size() > uri.scheme.size() + 3) path.pop_back();
    return Lowercase(uri.scheme) + path.substr(uri.scheme.size());
  }
  // Table formats write file: URIs without escapes, and other tools with them.
  std::error_code unreadable;
  if (path != typed && !std::filesystem::exists(path, unreadable)) path = PercentDecode(path);
  // System calls end a path at its first NUL, and so would open a different file.
  if (path.find('\0') != std::string::npos) throw UsageError("A path must not hold the character NUL.");
  const std::string home = Environment({"HOME"});
  if (!home.empty() && (path == "~" || path.starts_with("~/"))) path.replace(0, 1, home);
  // A ".." after a symbolic link leads elsewhere than the text suggests, so only the system can resolve it.
  const std::filesystem::path absolute = std::filesystem::absolute(path);
  const bool climbs = std::ranges::count(absolute, std::filesystem::path("..")) > 0;
  path = climbs ? std::filesystem::weakly_canonical(absolute) : absolute.lexically_normal();
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

std::string JoinPath(std::string_view folder, std::string_view name) {
  std::string path(folder);
  if (!path.ends_with('/')) path += '/';
  return path.append(name);
}

std::string_view FileName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view ParentFolder(std::string_view path) {
  const size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? "." : path.substr(0, std::max<size_t>(slash, 1));
}

std::string RelativePath(std::string_view folder, std::string_view path) {
  return std::filesystem::path(path).lexically_relative(folder);
}

std::string FollowRelativePath(std::string_view folder, std::string_view relative) {
  while (relative.starts_with("./") || relative.starts_with("../")) {
    if (relative[1] == '.') folder = ParentFolder(folder);
    relative.remove_prefix(relative.find('/') + 1);
  }
  return JoinPath(folder, relative);
}

}  // namespace lakewake
