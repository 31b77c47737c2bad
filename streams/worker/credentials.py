"""TLS and SASL for Faust's consumer, to match what librdkafka does with the same settings."""

import asyncio
import time

import faust
from aiokafka.abc import AbstractTokenProvider
from aiokafka.errors import KafkaConnectionError
from faust.auth import OAuthCredentials
from faust.types.auth import CredentialsT

from schemas.settings import Settings
from schemas.tls import client_context

TOKEN_TIMEOUT_S = 10
RENEW_AFTER_SHARE = 0.8  # of a token's life, as librdkafka


class ClientCredentials(AbstractTokenProvider):
    """OAuth's client credentials grant."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._token, self._renew_at = "", 0.0

    async def token(self) -> str:
        if time.monotonic() >= self._renew_at:
            await asyncio.to_thread(self._fetch)
        return self._token

    def extensions(self) -> dict[str, str]:
        pairs = filter(None, (self._settings.oauth_extensions or "").split(","))
        return {name: value for name, _, value in (pair.partition("=") for pair in pairs)}

    def _fetch(self) -> None:
        import requests  # a tenth of a second at every start, for the few who use OAuth

        settings = self._settings
        form = {"grant_type": "client_credentials", "scope": settings.oauth_scope}
        login = (
            settings.sasl_username or "",
            settings.sasl_password.get_secret_value() if settings.sasl_password else "",
        )
        try:
            answer = requests.post(settings.oauth_token_url or "", form, auth=login, timeout=TOKEN_TIMEOUT_S)
            answer.raise_for_status()
            fields = answer.json()
            self._token = fields["access_token"]
            self._renew_at = time.monotonic() + float(fields.get("expires_in", 0)) * RENEW_AFTER_SHARE
        except (requests.RequestException, LookupError, TypeError, ValueError) as error:
            raise KafkaConnectionError(f"no token from {settings.oauth_token_url}: {error}") from error  # tried again


def credentials(settings: Settings) -> CredentialsT | None:
    context = client_context(settings.tls_ca_file) if settings.encrypted else None
    if context and settings.tls_cert_file:
        context.load_cert_chain(settings.tls_cert_file, settings.tls_key_file)
    # With SASL, TLS is on only if the credentials themselves hold the context.
    if settings.oauth_token_url:
        return OAuthCredentials(oauth_cb=ClientCredentials(settings), ssl_context=context)
    if settings.sasl_password:
        return faust.SASLCredentials(
            username=settings.sasl_username,
            password=settings.sasl_password.get_secret_value(),
            mechanism=settings.sasl_mechanism,
            ssl_context=context,
        )
    return faust.SSLCredentials(context) if context else None
