"""Proxies that add to a test server what the real AWS service does and the server lacks."""

import json
import re
import threading
from urllib.parse import quote

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.session import get_session
from botocore.validate import ParamValidator

from . import servers
from .proxy import Proxy, Reply

SECRET_KEYS = {"testing": servers.SECRET, "GIVEN": "given-secret-52ab", "ROLE": "role-secret-90de"}
GLUE_API = get_session().get_service_model("glue")


def as_json(status, body):
    return Reply(status, json.dumps(body).encode())


def signer_of(request):
    """The id of the access key that signed a request."""
    return re.search("Credential=([^/]*)", request.headers["authorization"])[1]


def is_signed(request, service, region):
    """Whether botocore, given the same request and key, comes to the same signature."""
    given = request.headers.get("authorization", "")
    if "SignedHeaders=" not in given or signer_of(request) not in SECRET_KEYS:
        return False
    names = given.split("SignedHeaders=")[1].split(",")[0].split(";")
    url = f"http://{request.headers['host']}{request.path}"
    copy = AWSRequest(request.method, url, {name: request.headers[name] for name in names}, request.body)
    copy.context["timestamp"] = request.headers["x-amz-date"]
    signer = SigV4Auth(Credentials(signer_of(request), SECRET_KEYS[signer_of(request)]), service, region)
    return given.endswith(signer.signature(signer.string_to_sign(copy, signer.canonical_request(copy)), copy))


def glue_action(request):
    return request.headers["x-amz-target"].removeprefix("AWSGlue.")


def glue_error(code, message=""):
    return as_json(400, {"__type": code, "Message": message})


class GlueFront(Proxy):
    """Stands before moto, which checks no signature, no request's shape and no VersionId, and pages no listing."""

    def __init__(self, moto_port):
        super().__init__(moto_port)
        self.region, self.page_size, self.updating = servers.OFFLINE["AWS_REGION"], 100, threading.Lock()
        self.functions = []  # moto has no user-defined functions.

    def forward(self, request):
        if not is_signed(request, "glue", self.region):
            return glue_error("InvalidSignatureException")
        action, body = glue_action(request), json.loads(request.body)
        report = ParamValidator().validate(body, GLUE_API.operation_model(action).input_shape)
        if report.has_errors():
            return glue_error("InvalidInputException", report.generate_report())
        if action == "UpdateTable":
            return self.update(request, body)
        if action == "GetUserDefinedFunctions":
            return as_json(200, {"UserDefinedFunctions": [{"FunctionName": name} for name in self.functions]})
        reply = self.exchange(request)
        listed = {"GetTables": "TableList", "GetDatabases": "DatabaseList"}.get(action)
        if not listed or reply.status != 200:
            return reply
        items, start = json.loads(reply.body)[listed], int(body.get("NextToken", 0))
        end = start + min(self.page_size, body.get("MaxResults", 100))
        return as_json(200, {listed: items[start:end]} | ({"NextToken": str(end)} if end < len(items) else {}))

    def update(self, request, body):
        place = json.dumps({"DatabaseName": body["DatabaseName"], "Name": body["TableInput"]["Name"]}).encode()
        headers = request.headers | {"x-amz-target": "AWSGlue.GetTable"}
        with self.updating:
            current = self.exchange(type(request)("POST", "/", headers, place))
            if current.status != 200:
                return current
            if body.get("VersionId") not in (None, json.loads(current.body)["Table"]["VersionId"]):
                return glue_error("ConcurrentModificationException", "The table has another version.")
            return self.exchange(request)


class S3TablesFront(Proxy):
    """Gives Iceberg's REST server the address, the signatures and the limits of S3 Tables' endpoint. moto has none."""

    REGION = "eu-west-1"
    ARN = f"arn:aws:s3tables:{REGION}:123456789012:bucket/sales"

    def forward(self, request):
        prefix = quote(self.ARN, safe="")
        if not is_signed(request, "s3tables", self.REGION):
            return as_json(403, {"message": "The signature does not match."})
        if request.path == f"/iceberg/v1/config?warehouse={prefix}":
            return as_json(200, {"defaults": {"prefix": prefix}, "overrides": {}})
        if not request.path.startswith(f"/iceberg/v1/{prefix}/"):
            return Reply(404)
        route, body = request.path.removeprefix(f"/iceberg/v1/{prefix}/"), json.loads(request.body or "{}")
        limits = {
            "Staged creation is not supported.": body.get("stage-create"),
            "A namespace has one level.": "%1F" in route or "parent=" in route or len(body.get("namespace", [])) > 1,
            "A drop must purge.": request.method == "DELETE" and "/tables/" in route and "Requested=true" not in route,
        }
        for message, is_broken in limits.items():
            if is_broken:
                return as_json(400, {"error": {"message": message, "type": "BadRequestException", "code": 400}})
        return self.exchange(type(request)(request.method, f"/v1/{route}", request.headers, request.body))


def without_listing(s3):
    """Makes the proxy to S3 refuse what a table bucket refuses: every listing and every deletion."""
    forward = s3.forward
    denied = Reply(403, b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>")

    def forward_objects_only(request):
        is_on_bucket = "/" not in request.path.split("?")[0].strip("/")
        return denied if is_on_bucket or request.method == "DELETE" else forward(request)

    s3.forward = forward_objects_only
