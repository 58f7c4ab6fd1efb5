#pragma once

#include <functional>
#include <map>
#include <string>

#include "lakewake/base/settings.h"
#include "lakewake/files/json.h"
#include "lakewake/storage/object_storage.h"
#include "lakewake/storage/storage.h"

namespace lakewake {

// What a REST catalog's reply says about reaching a table's files.
struct VendedSettings {
  Settings config;
  std::map<std::string, Settings> by_prefix;

  static VendedSettings In(const Json& reply);
};

// Reaches each file of `table` with the credentials of its longest prefix, or else those of the reply's `config`, or
// else those in `own`. If the catalog vends any, the machine's are never used. `renew` is called halfway to their
// expiry, by one thread at a time. Without a `signer`, settings that ask for remote signing are refused.
StoragePtr VendedStorage(std::string table, const VendedSettings& vended, Settings own,
                         std::function<VendedSettings()> renew, RemoteSigner signer = nullptr);

}  // namespace lakewake
