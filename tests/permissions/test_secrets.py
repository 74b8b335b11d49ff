import pytest

from noircode.permissions.dotenv import env_masks
from noircode.permissions.secrets import apply_masks, mask_known

ENV = """\
# Settings
PORT=8080
APP_NAME=my-application
AUTH_ENABLED=true
AUTH_URL=http://localhost:3000
TOKEN_FILE=conf/token.json
TOKEN_TTL=86400000
SECRET_URL=https://a.example/?t=canary-9
export API_SECRET = canary-42-42 # rotate me
token="quoted value 42"
DB_PASSWORD=postgres
DATABASE_URL=postgres://app:Hunter2222@db/app
STRIPE=sk_live_4eC39HqLyjWDarjtT1zdp7dc
# OLD_KEY=retired-key-77
PRIVATE_KEY="-----BEGIN KEY-----
MIIEvQIBADANBgkqhkiG9w0
-----END KEY-----"
"""
SECRETS = ("canary-42-42", "quoted value 42", "Hunter2222", "4eC39HqLyjWD", "retired-key-77", "MIIEvQIBADANBgkqhkiG9w0")


@pytest.mark.parametrize("saved", [ENV, "\ufeff" + ENV.replace("\n", "\r\n")], ids=["plain", "windows"])
def test_secret_looking_values_are_masked_and_ordinary_ones_are_not(saved, tmp_path):
    (tmp_path / ".env").write_bytes(saved.encode())
    masks = env_masks(str(tmp_path / ".env"))
    for text in (saved, "\n".join(f"7: {line}" for line in saved.splitlines())):
        shown = apply_masks(text, masks)
        assert [secret for secret in (*SECRETS, "PASSWORD=postgres", "canary-9") if secret in shown] == []
    assert apply_masks("got canary-42-42.", masks) == "got [noircode-masked:API_SECRET]."
    ordinary = "import postgres; my-application listens on 8080: true http://localhost:3000 conf/token.json 86400000"
    assert apply_masks(ordinary, masks) == ordinary


def test_known_secrets_are_masked_unless_they_are_placeholders():
    secrets = {"A": "none", "service password": "abcdefgh", "B": "abcdefgh-longer"}
    masked = mask_known("none abcdefgh abcdefgh-longer", secrets)
    assert masked == "none [noircode-masked:service_password] [noircode-masked:B]"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_values_are_masked_whatever_the_files_encoding(tmp_path, encoding):
    text = "DB_PASSWORD=crème-canary-77\r\nAPI_TOKEN=`canary-42-42`\r\n"
    (tmp_path / ".env").write_bytes(text.encode(encoding))
    masked = apply_masks("crème-canary-77 canary-42-42", env_masks(str(tmp_path / ".env")))
    assert masked == "[noircode-masked:DB_PASSWORD] [noircode-masked:API_TOKEN]"
