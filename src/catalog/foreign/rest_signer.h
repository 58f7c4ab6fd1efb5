#pragma once

#include <memory>
#include <string>

#include "lakewake/catalog/foreign/rest_client.h"
#include "lakewake/files/json.h"
#include "lakewake/storage/object_storage.h"

namespace lakewake {

// Has the catalog's signer sign the S3 requests for the table at `route`, as the catalog's reply `loaded` directs.
// The catalog's token goes to the signer, and never to the store.
RemoteSigner RestSigner(std::shared_ptr<RestClient> client, const std::string& route, const Json& loaded);

}  // namespace lakewake
