"""A login for Iceberg's REST server, which has none."""

from urllib.parse import parse_qs

from .aws_fronts import as_json
from .proxy import Reply


class Gate:
    """Wants a bearer token, hands them out for one client, and serves its catalog under a prefix."""

    def __init__(self, rest):
        self.rest, self.tokens, self.logins, self.life = rest, {"fixed-token"}, 0, 3600

    def __call__(self, request):
        if request.path == "/v1/oauth/tokens":
            form = parse_qs(request.body.decode())
            if (form["client_id"], form["client_secret"]) != (["ada"], ["s&cret word"]):
                return as_json(400, {"error": "invalid_client"})
            self.logins += 1
            self.tokens.add(token := f"granted-{self.logins}")
            return as_json(200, {"access_token": token, "token_type": "bearer", "expires_in": self.life})
        offered = request.headers.get("authorization", "").removeprefix("Bearer ")
        if offered not in self.tokens:
            return as_json(401, {"error": {"message": f"{offered} is no token"}})
        if request.path.startswith("/v1/config"):
            return as_json(200, {"defaults": {}, "overrides": {"prefix": "tenants/" + request.path.split("=")[1]}})
        if not request.path.startswith("/v1/tenants/sales/"):
            return Reply(400)
        request.path = request.path.replace("/tenants/sales", "")
        return self.rest.forward(request)
