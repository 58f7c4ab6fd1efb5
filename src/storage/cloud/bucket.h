#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lakewake/base/settings.h"
#include "lakewake/storage/net/http.h"
#include "lakewake/storage/object_storage.h"
#include "lakewake/storage/storage.h"

namespace lakewake {

// One bucket or container, under one set of credentials. Its methods take whole URIs, and those that Storage has too
// mean the same. Safe to call from many threads.
class Bucket {
 public:
  struct Tail {
    int64_t file_size = 0;
    std::string bytes;
    std::string version;  // Changes when the file is replaced. Empty if the store does not say.
  };

  // A share of a file that is uploaded in parts. Each but the last is a whole number of MiB, and at least 8.
  struct Part {
    int number = 1;
    int64_t offset = 0;
    std::string_view bytes;
    bool is_last = false;
  };

  Bucket() = default;
  virtual ~Bucket() = default;
  Bucket(const Bucket&) = delete;
  Bucket& operator=(const Bucket&) = delete;

  // At most the last `length` bytes. Throws MissingFileError.
  virtual Tail ReadTail(const std::string& path, int64_t length) const = 0;
  // `file_size` and `version` are the tail's. Throws ServiceError if the file is seen to have been replaced since.
  virtual void Read(const std::string& path, int64_t file_size, std::string_view version, int64_t offset,
                    std::span<char> into) const = 0;
  virtual std::optional<FileInfo> Stat(const std::string& path) const = 0;
  virtual std::vector<FolderEntry> List(const std::string& folder) const = 0;
  virtual bool MayHavePrefix(const std::string& /*prefix*/) const { return true; }
  virtual void Remove(const std::string& path) const = 0;

  // A bucket whose library uploads by itself returns a writer, and is never asked for the steps below.
  virtual std::unique_ptr<FileWriter> CreateThroughLibrary(const std::string& /*path*/) const { return nullptr; }

  // The steps of an upload keep nothing in the bucket, so each may be taken under other credentials.
  virtual void Put(const std::string& path, std::string_view bytes) const;
  // Returns what the other steps know the upload by.
  virtual std::string BeginUpload(const std::string& path) const;
  // Returns the part's receipt, for FinishUpload.
  virtual std::string PutPart(const std::string& path, const std::string& upload, const Part& part) const;
  virtual void FinishUpload(const std::string& /*path*/, const std::string& /*upload*/,
                            const std::vector<std::string>& /*receipts*/, int64_t /*file_size*/) const {}
  virtual void AbortUpload(const std::string& /*path*/, const std::string& /*upload*/) const {}
  virtual size_t parts_at_once() const { return 4; }

  bool PutIfAbsent(const std::string& path, std::string_view bytes) const;
  virtual void RequirePutIfAbsent(const std::string& /*folder*/) const {}

 protected:
  // Throws unless the reply to a DELETE means that no file is left under `path`.
  void RequireRemoved(const std::string& path, const HttpResponse& response) const;

  // Answers 412 if the object exists.
  virtual HttpResponse SendIfAbsent(const std::string& path, std::string_view bytes) const;
};

using BucketPtr = std::shared_ptr<const Bucket>;

// Gives a file's bucket under the credentials that are valid at that moment.
using BucketSource = std::function<BucketPtr()>;

// A setting that WithEnvironment switches on if no credentials for Azure were given.
inline constexpr const char* kAzureFromEnvironment = "lakewake.azure-from-environment";

// Each is given the host part of a URI, and settings with their gaps filled from the environment.
BucketPtr OpenS3(const std::string& name, const Settings& settings, const RemoteSigner& signer);
BucketPtr OpenGcs(const std::string& name, const Settings& settings);
BucketPtr OpenAzure(const std::string& host, const Settings& settings);

}  // namespace lakewake
