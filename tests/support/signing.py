"""Signs S3 requests with botocore, under the key that the test servers know."""

from dataclasses import replace

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from . import servers


class GivenHash(S3SigV4Auth):
    def payload(self, request):
        return request.context["hash"]


def signed_headers(method, url, headers, region="us-east-1"):
    """The body is not needed, since `headers` has its hash."""
    request = AWSRequest(method, url, {name: text for name, text in headers.items() if name != "authorization"})
    request.context["hash"] = headers["x-amz-content-sha256"]
    GivenHash(Credentials("testing", servers.SECRET), "s3", region).add_auth(request)
    return {name.lower(): text for name, text in request.headers.items()}


def signed_again(request):
    """For a request that a proxy has changed."""
    url = f"http://{request.headers['host']}{request.path}"
    return replace(request, headers=signed_headers(request.method, url, request.headers))
