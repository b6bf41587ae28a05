"""An issuer of JSON Web Tokens for tests. The `openssl` program signs, and the keys are in a file and at a URL."""

import base64
import http.server
import json
import ssl
import subprocess
import threading
import time


def openssl(*arguments, stdin=b""):
    return subprocess.run(["openssl", *map(str, arguments)], input=stdin, capture_output=True, check=True).stdout


def encoded(value):
    """Bytes, or else JSON, in the base 64 of URLs."""
    data = value if isinstance(value, bytes) else json.dumps(value).encode()
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


class Issuer:
    """Use it in `with`. `status` is what its URL answers with. If it `is_https`, `certificate` is its authority."""

    def __init__(self, folder, is_https=False):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.file = folder, folder / "jwks.json"
        self.key_count, self.request_count, self.status = 0, 0, 200
        self.rotate()
        issuer = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                issuer.request_count += 1
                body = issuer.file.read_bytes()
                self.send_response(issuer.status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self.server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
        if is_https:
            self.serve_tls()
        self.url = f"{'https' if is_https else 'http'}://127.0.0.1:{self.server.server_port}/jwks.json"
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()

    def serve_tls(self):
        self.certificate, key = self.folder / "web.pem", self.folder / "web.key"
        names = ["-subj", "/CN=issuer", "-addext", "subjectAltName=IP:127.0.0.1"]
        new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-keyout", key]
        openssl("req", "-x509", *new_key, *names, "-out", self.certificate)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, key)
        self.server.socket = context.wrap_socket(self.server.socket, server_side=True)

    def rotate(self):
        """Replaces its one key."""
        self.key_count += 1
        self.key = self.folder / f"key{self.key_count}.pem"
        openssl("genpkey", "-algorithm", "EC", "-pkeyopt", "ec_paramgen_curve:P-256", "-out", self.key)
        point = openssl("pkey", "-in", self.key, "-pubout", "-outform", "DER")[-64:]
        key = {"kty": "EC", "crv": "P-256", "alg": "ES256", "kid": self.key.stem}
        self.file.write_text(json.dumps({"keys": [{**key, "x": encoded(point[:32]), "y": encoded(point[32:])}]}))

    def token(self, subject, **claims):
        header = {"alg": "ES256", "typ": "JWT", "kid": self.key.stem}
        text = f"{encoded(header)}.{encoded({'sub': subject, 'exp': int(time.time()) + 3600, **claims})}"
        der = openssl("dgst", "-sha256", "-sign", self.key, stdin=text.encode())
        numbers = der[4 : 4 + der[3]], der[6 + der[3] :]
        return f"{text}.{encoded(b''.join(number[-32:].rjust(32, bytes(1)) for number in numbers))}"

    def unsigned_token(self, subject):
        return f"{encoded({'alg': 'none'})}.{encoded({'sub': subject})}."

    @property
    def flags(self):
        return ["--enable_jwt_token_auth", f"--jwks_url={self.url}"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()
