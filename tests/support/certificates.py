"""Certificates, made with the openssl command."""

from __future__ import annotations

import ssl
import subprocess
from pathlib import Path


class Certificate:
    """`usage` is serverAuth or clientAuth, or None for an authority. With no issuer it signs itself."""

    def __init__(self, folder: Path, name: str, issuer: Certificate | None = None, usage: str | None = None,
                 days: int = 2, rsa: bool = False):
        self.cert, self.key = folder / f"{name}.crt", folder / f"{name}.key"
        extensions = folder / f"{name}.ext"
        extensions.write_text("subjectKeyIdentifier=hash\nauthorityKeyIdentifier=keyid\n" + (
            f"extendedKeyUsage={usage}\nsubjectAltName=IP:127.0.0.1\n" if usage else
            "basicConstraints=critical,CA:true\nkeyUsage=keyCertSign\n"))
        kind = ["rsa:2048"] if rsa else ["ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        request = openssl("req", "-newkey", *kind, "-nodes", "-keyout", self.key, "-subj", f"/CN={name}")
        signer = ["-CA", issuer.cert, "-CAkey", issuer.key, "-CAcreateserial"] if issuer else [
            "-signkey", self.key]
        openssl("x509", "-req", *signer, "-days", days, "-extfile", extensions, "-out", self.cert,
                stdin=request)

    def trust(self, client: Certificate | None = None) -> ssl.SSLContext:
        """For a client that trusts this authority alone, and may show a certificate of its own."""
        context = ssl.create_default_context(cafile=self.cert)
        if client:
            context.load_cert_chain(client.cert, client.key)
        return context


def openssl(*arguments: object, stdin: bytes = b"") -> bytes:
    return subprocess.run(["openssl", *map(str, arguments)], input=stdin, stdout=subprocess.PIPE,
                          check=True).stdout
