"""Sign in to servers. The command line opens the browser; the server only uses and renews the tokens."""

from mcp.client.oauth import AuthorizationHandler, FileOAuthStore, OAuthApp, UserAuth

from noircode.config.paths import data_folder
from noircode.config.private import private_folder


def user_auth(url: str, handler: AuthorizationHandler | None = None) -> UserAuth:
    store = FileOAuthStore(private_folder(private_folder(data_folder()) / "mcp"), encryption_key=None)
    return OAuthApp("NoirCode", store=store, authorization_handler=handler).auth(url, user_id="local")
