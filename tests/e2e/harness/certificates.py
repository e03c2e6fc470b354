"""A certificate authority for tests."""

import ssl
import subprocess


class Certificates:
    """Paths of PEM files: `ca`; `server_cert` and `server_key`, for localhost, 127.0.0.1 and ::1;
    `client_cert` and `client_key`, whose common name is "client".
    """

    def __init__(self, folder):
        self._folder = folder
        self.ca, self._ca_key = self._make("ca", "-addext", "keyUsage=keyCertSign")
        self.server_cert, self.server_key = self.issue(
            "server", "DNS:localhost,IP:127.0.0.1,IP:::1")
        self.client_cert, self.client_key = self.issue("client", "DNS:client")

    def _make(self, name, *options):
        cert, key = (str(self._folder / f"{name}.{kind}") for kind in ("crt", "key"))
        subprocess.run(
            ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
             "-nodes", "-days", "2", "-subj", f"/CN={name}", "-out", cert, "-keyout", key,
             *options], check=True, capture_output=True)
        return cert, key

    def issue(self, name, alternative_names):
        """Returns the paths of a new certificate and its key, as for ("other", "DNS:a.test")."""
        return self._make(
            name, "-CA", self.ca, "-CAkey", self._ca_key, "-addext", "basicConstraints=CA:FALSE",
            "-addext", f"subjectAltName={alternative_names}")

    def server_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.server_cert, self.server_key)
        context.load_verify_locations(self.ca)
        return context

    def client_context(self):
        return ssl.create_default_context(cafile=self.ca)
