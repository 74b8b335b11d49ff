"""Sign in to servers. The command line opens the browser; the server only uses and renews the tokens."""

from collections.abc import Callable

import httpx2
from mcp.client.oauth import AuthorizationHandler, FileOAuthStore, OAuthApp, UserAuth

from noircode.config.paths import data_folder
from noircode.config.private import private_folder


def user_auth(
    url: str, handler: AuthorizationHandler | None = None, new_client: Callable[[], httpx2.AsyncClient] | None = None
) -> UserAuth:
    store = FileOAuthStore(private_folder(private_folder(data_folder()) / "mcp"), encryption_key=None)
    app = OAuthApp("NoirCode", store=store, authorization_handler=handler, http_client_factory=new_client)
    return app.auth(url, user_id="local")
