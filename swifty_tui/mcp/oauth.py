"""Tokens for remote servers. The SDK stores and refreshes them; only `sign_in` opens a browser."""

import functools

import httpx2
from mcp.client import oauth
from mcp.client.auth.extensions.client_credentials import SignedJWTParameters

from swifty_tui.base.browser import open_in_browser
from swifty_tui.base.paths import Home, make_private_folder
from swifty_tui.config.schema import IdentityProvider, OAuthSettings, ServerSettings
from swifty_tui.mcp.interface import ServerError, SignInNeeded
from swifty_tui.mcp.setup import ServerSetup
from swifty_tui.mcp.transport_state import TransportState

# Building one reads every root certificate, so all servers share it.
tls_context = functools.cache(lambda: httpx2.create_ssl_context())


async def authorizer(settings: ServerSettings, home: Home) -> oauth.UserAuth:
    """Adds a token to each request if one is stored, and raises if the server wants a sign-in."""
    url, options = settings.url or "", settings.oauth or OAuthSettings()
    issuer = options.issuer
    if options.client_id and not issuer:
        issuer = await discover_issuer(url, home)
        # Otherwise the MCP server could choose who receives the secret.
        if options.client_secret or options.private_key or options.identity_provider:
            raise ServerError(
                f"set oauth.issuer to where its client is registered; the server names {issuer}"
            )
    grant = _grant(options)
    server_settings = oauth.ServerSettings(
        client=_registered_client(options, issuer or ""),
        issuer=issuer,
        skip_issuer_metadata_validation=not options.check_issuer,
        grant=grant,
        scopes=options.scopes or (() if grant else None),
        redirect_uri=options.redirect_uri,
        # By setting either of these, the user vouches for this server's sign-in.
        allow_fixed_redirect_uri=bool(options.redirect_uri or options.client_metadata_url),
    )
    return _user_auth(url, home, server_settings, options.client_metadata_url)


async def discover_issuer(url: str, home: Home) -> str:
    return (await _user_auth(url, home, oauth.ServerSettings()).discover()).authorization_server.issuer


async def sign_in(server: ServerSetup, needed: SignInNeeded) -> None:
    async def show(url: str) -> None:
        server.host.notify(f"Sign in to {server.name} in your browser. If none opened, go to {url}")
        open_in_browser(url)

    try:
        auth = await authorizer(server.settings, server.home)
        await oauth.authorize_in_browser(auth, needed.challenge, open_url=show)
    except Exception as error:
        raise TransportState().explain(error) from error


def _user_auth(
    url: str, home: Home, settings: oauth.ServerSettings, client_metadata_url: str | None = None
) -> oauth.UserAuth:
    folder = home.swifty / "oauth"
    make_private_folder(folder)
    app = oauth.OAuthApp(
        "Swifty",
        store=oauth.FileOAuthStore(folder, encryption_key=None),
        client_metadata_url=client_metadata_url,
        server_settings={url: settings},
        http_client_factory=_http_client,
    )
    return app.auth(url, user_id="local")


def _http_client() -> httpx2.AsyncClient:
    return httpx2.AsyncClient(verify=tls_context(), timeout=30)


def _registered_client(options: OAuthSettings, issuer: str) -> oauth.RegisteredClient | None:
    if not options.client_id:
        return None
    signer = None
    if options.private_key:
        signer = SignedJWTParameters(
            issuer=options.client_id,
            subject=options.client_id,
            signing_key=options.private_key,
            signing_algorithm=options.signing_algorithm,
        ).create_assertion_provider()
    return oauth.RegisteredClient(
        issuer=issuer,
        client_id=options.client_id,
        client_secret=options.client_secret,
        assertion_provider=signer,
    )


def _grant(options: OAuthSettings) -> oauth.Grant | None:
    """Returns the grant that needs no browser, if one is configured."""
    if options.identity_provider:
        return oauth.jwt_bearer(functools.partial(_exchange_identity, options.identity_provider))
    return oauth.client_credentials if options.grant == "client_credentials" else None


async def _exchange_identity(provider: IdentityProvider, context: oauth.GrantContext) -> str:
    """Trades the user's ID token for an assertion that the server's issuer accepts (RFC 8693)."""
    form = {
        "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
        "requested_token_type": "urn:ietf:params:oauth:token-type:id-jag",
        "subject_token_type": "urn:ietf:params:oauth:token-type:id_token",
        "subject_token": provider.id_token,
        "client_id": provider.client_id,
        "audience": context.issuer,
        "resource": context.resource,
    }
    async with _http_client() as client:
        response = await client.post(provider.token_url, data=form)
    if not response.is_success:
        raise oauth.OAuthError(f"the identity provider answered HTTP {response.status_code}")
    return str(response.json()["access_token"])
