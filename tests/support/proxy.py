"""An HTTP proxy on loopback that counts requests, and lets a test delay, refuse or lose them."""

import http.client
import ssl
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HOP_HEADERS = {"connection", "transfer-encoding", "expect", "keep-alive", "content-length"}


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    is_cut_short: bool = False


def server_context(key, certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def read_body(self):
        if self.headers.get("transfer-encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def answer(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, self.read_body())
        self.server.requests.append(request)
        reply = (self.server.hook or self.server.forward)(request)
        self.close_connection = reply is None or reply.is_cut_short
        if reply is None:
            return
        self.send_response_only(reply.status)
        for name, value in reply.headers.items():
            if name not in HOP_HEADERS:
                self.send_header(name, value)
        length = reply.headers.get("content-length", 0) if self.command == "HEAD" else len(reply.body)
        self.send_header("content-length", length)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.body[: len(reply.body) // 2] if reply.is_cut_short else reply.body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer


class Proxy(ThreadingHTTPServer):
    """`hook(request)` stands in for `forward`, if it is set. Its None drops the connection."""

    request_queue_size = 256

    def __init__(self, target_port, tls=None):
        """`tls` is the files of a key and of its certificate."""
        super().__init__(("127.0.0.1", 0), Handler)
        self.target_port, self.url = target_port, f"http://127.0.0.1:{self.server_port}"
        if tls:
            self.socket = server_context(*tls).wrap_socket(self.socket, server_side=True)
            self.url = self.url.replace("http:", "https:")
        self.hook, self.requests = None, []
        self.conditional_put = threading.Lock()
        # Shutting down waits for the next poll, which by default is half a second away.
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients that are killed leave in mid-request."""

    def forward(self, request):
        if "if-none-match" not in request.headers:
            return self.exchange(request)
        with self.conditional_put:  # S3 checks and stores in one step, and moto in two.
            return self.exchange(request)

    def exchange(self, request):
        connection = http.client.HTTPConnection("127.0.0.1", self.target_port)
        headers = {name: value for name, value in request.headers.items() if name not in HOP_HEADERS}
        connection.request(request.method, request.path, request.body or None, headers)
        with connection.getresponse() as response:
            reply = Reply(response.status, response.read(), {k.lower(): v for k, v in response.getheaders()})
        connection.close()
        return reply
