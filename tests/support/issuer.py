"""An OAuth 2 issuer on loopback, whose tokens RabbitMQ's own plugin takes."""

import base64
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote_plus

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from warren.sandbox.ports import LOOPBACK

PLUGIN = "rabbitmq_auth_backend_oauth2"
EVERYTHING = ["rabbitmq.tag:administrator", *(f"rabbitmq.{right}:*/*" for right in ("configure", "write", "read"))]
CLIENT = {"client-id": "warren:1", "client-secret": "s3cret +/%&é"}


def _encoded(data):
    return base64.urlsafe_b64encode(data if isinstance(data, bytes) else json.dumps(data).encode()).rstrip(b"=")


class Issuer:
    """It grants the scopes and the audience that are asked for. A `reply` of status and body is sent instead."""

    def __init__(self, life=3600, tls=None):
        self.life, self.reply, self.login_in_form = life, None, False
        self.requests, self.tokens = [], []
        self._key = rsa.generate_private_key(65537, 2048)
        issuer = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
                issuer.requests.append(form)
                status, body = issuer.reply or issuer._answer(form, self.headers.get("Authorization", ""))
                self.send_response(status)
                self.send_header("Location", issuer.url)
                self.end_headers()
                self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer((LOOPBACK, 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://{LOOPBACK}:{self._server.server_port}/token"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def rabbitmq_config(self, directory):
        public = self._key.public_key()
        key = directory / "issuer.pem"
        key.write_bytes(
            public.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
        )
        return [
            "auth_backends.1 = internal",
            "auth_backends.2 = rabbit_auth_backend_oauth2",
            "auth_oauth2.resource_server_id = rabbitmq",
            f"auth_oauth2.signing_keys.only = {key}",
        ]

    def _answer(self, form, authorization):
        basic = base64.b64decode(authorization.removeprefix("Basic ")).decode().split(":")
        login = [form.get("client_id"), form.get("client_secret")] if self.login_in_form else map(unquote_plus, basic)
        if list(login) != list(CLIENT.values()) or form["grant_type"] != "client_credentials":
            return 401, {"error": "invalid_client"}
        claims = {
            "sub": "warren-client",
            "aud": form.get("audience"),
            "scope": form.get("scope", ""),
            "exp": int(time.time() + self.life),
            "jti": secrets.token_hex(4),
        }
        signed = b".".join(map(_encoded, ({"alg": "RS256", "typ": "JWT", "kid": "only"}, claims)))
        token = b".".join((signed, _encoded(self._key.sign(signed, padding.PKCS1v15(), hashes.SHA256())))).decode()
        self.tokens.append(token)
        return 200, {"access_token": token, "token_type": "Bearer", "expires_in": self.life}
