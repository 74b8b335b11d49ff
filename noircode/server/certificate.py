"""The self-signed certificate that other devices are shown. It is made once and kept."""

import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from noircode.agent.errors import Invalid
from noircode.config.paths import state_folder
from noircode.config.private import write_private

VALID_DAYS = 800  # Apple's systems refuse more than 825


def _new() -> str:
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "NoirCode")])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=VALID_DAYS))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("noircode.invalid")]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return (certificate.public_bytes(pem) + secret).decode()


def _file() -> Path:
    if not (path := state_folder() / "pairing.pem").exists():
        write_private(path, _new())
    return path


def tls_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(_file())
    except ssl.SSLError:
        raise Invalid(f"{_file()} is damaged. Delete it to get a new certificate.") from None
    return context


def fingerprint() -> str:
    """SHA-256, as browsers show it."""
    return x509.load_pem_x509_certificate(_file().read_bytes()).fingerprint(hashes.SHA256()).hex(" ").upper()
