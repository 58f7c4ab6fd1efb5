#pragma once

#include <functional>
#include <memory>
#include <string>

#include "lakewake/base/settings.h"
#include "lakewake/storage/storage.h"

namespace lakewake {

struct HttpRequest;

// Files under s3://, gs:// and abfss:// and their variants. Settings have PyIceberg's names, such as "s3.endpoint", and
// the cloud's usual environment variables and profiles fill in what they leave out. Nothing is loaded before it is
// used.
StoragePtr ObjectStorage(Settings settings);

// Has a catalog sign a request to S3, under the settings that the request's file is reached with. It may change the
// URL. Safe to call from many threads. Throws ServiceError.
using RemoteSigner = std::function<void(HttpRequest& request, const std::string& region, const Settings& settings)>;

// One set of settings, with the buckets that were opened under them.
class StoreAccess;
using StoreAccessPtr = std::shared_ptr<const StoreAccess>;

// `signer` is used if the settings ask for remote signing and hold no credentials.
StoreAccessPtr StoreAccessWith(Settings settings, RemoteSigner signer);

// As ObjectStorage, but `route` is asked anew for each request, from any thread. So an open file or an upload goes on
// under credentials that were renewed meanwhile.
StoragePtr RoutedObjectStorage(std::function<StoreAccessPtr(const std::string& path)> route);

// Whether both are from ObjectStorage, and are known to mean the same bucket by `path`.
bool ReachOneBucket(const Storage& a, const Storage& b, const std::string& path);

}  // namespace lakewake
