#pragma once

#include <functional>

#include "lakewake/storage/net/http.h"

namespace lakewake {

// Adds a token to a request. Safe to call from many threads. Throws ServiceError.
using GoogleAuthorizer = std::function<void(HttpRequest&)>;

// Finds Google's application default credentials: the file of a service account or of a user, or else the machine's
// account. The result renews its token in time. It is empty if the file is of another type, such as a federated
// identity. Throws ServiceError if the file cannot be read.
GoogleAuthorizer GoogleDefaultCredentials();

}  // namespace lakewake
