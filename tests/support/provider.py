"""OpenID providers on loopback: npm's oidc-provider, and one that signs whatever a test asks."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from time import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from jwt.algorithms import ECAlgorithm

from tests.support import ROOT

AUDIENCE = "https://gate.example.com"


@contextmanager
def real_provider(redirects, accounts):
    """Gives its issuer. `accounts` has each one's claims, and a POST to /accounts changes them."""
    module = ROOT / ".tools/oidc-provider/node_modules/oidc-provider/lib/index.js"
    path = f"{ROOT / '.tools/mcp-conformance/node/bin'}{os.pathsep}{os.environ['PATH']}"
    if not module.exists() or (node := shutil.which("node", path=path)) is None:
        pytest.skip("oidc-provider is not installed: run .ci/install-oidc-provider")
    setup = {"module": module.as_uri(), "redirects": redirects, "accounts": accounts}
    script = Path(__file__).with_suffix(".mjs")
    command = [node, script, json.dumps({**setup, "audience": AUDIENCE})]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        yield next(line.split()[1] for line in process.stdout if line.startswith("issuer "))


class Forge(BaseHTTPRequestHandler):
    def do_GET(self):
        forge = self.server
        forge.asked.append(self.path)
        keys = [
            ECAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": name}
            for name, key in forge.keys.items()
        ]
        self.answer({"keys": keys} if self.path == "/keys" else forge.metadata)

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.answer({"id_token": self.server.id_token})

    def answer(self, value):
        self.send_response(503 if self.server.is_down else 200)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def log_message(self, *_):
        pass


def new_key():
    return ec.generate_private_key(ec.SECP256R1())


@contextmanager
def forging_provider():
    def sign(sub, *, kid="one", key=None, kind="at+jwt", **changes):
        claims = {"iss": forge.url, "aud": AUDIENCE, "sub": sub, "exp": int(time()) + 600}
        claims = {name: value for name, value in (claims | changes).items() if value is not None}
        return jwt.encode(claims, key or forge.keys[kid], "ES256", {"kid": kid, "typ": kind})

    with ThreadingHTTPServer(("127.0.0.1", 0), Forge) as forge:
        forge.url = url = f"http://127.0.0.1:{forge.server_port}"
        forge.keys, forge.asked, forge.is_down, forge.sign = {"one": new_key()}, [], False, sign
        forge.metadata = {"issuer": url, "jwks_uri": f"{url}/keys"}
        forge.metadata |= {
            "authorization_endpoint": f"{url}/auth",
            "token_endpoint": f"{url}/token",
        }
        Thread(target=forge.serve_forever, args=(0.01,)).start()
        try:
            yield forge
        finally:
            forge.shutdown()
