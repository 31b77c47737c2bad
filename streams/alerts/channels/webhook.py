"""A JSON POST, signed as the Standard Webhooks specification describes."""

import asyncio
import base64
import hmac
import math
import os
import re
import ssl
import time
from contextlib import closing, suppress
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from http import HTTPStatus
from pathlib import Path

import aiohttp
import certifi
import requests
from pydantic import Field, SecretStr, field_validator
from yarl import URL

from schemas.tls import client_context
from streams.alerts.alert import Alert
from streams.alerts.channels import TIMEOUT_S, BaseChannel, Busy, Refused, Secret, Undelivered

BASE64_PREFIX = "whsec_"
LONGEST_WAIT_S = 3600  # whatever Retry-After asks for
BUSY = {
    HTTPStatus.REQUEST_TIMEOUT,
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
}
CHAT_ADDRESSES = {
    "Slack": r"https?://hooks\.slack(-gov)?\.com(:443)?/services/",
    "Discord": r"https?://(\w+\.)?discord(app)?\.com(:443)?/api/(v\d+/)?webhooks/",
}


def _keys(secret: str) -> list[bytes]:
    """Without the prefix, 0.1 took a secret as text, and the Standard Webhooks libraries take it as base64."""
    if secret.startswith(BASE64_PREFIX):
        return [base64.b64decode(secret.removeprefix(BASE64_PREFIX) + "==")]
    with suppress(ValueError):
        if decoded := base64.b64decode(secret + "=="):
            return [secret.encode(), decoded]
    return [secret.encode()]


def signatures(secret: str, alert_id: str, timestamp: str, body: bytes) -> list[str]:
    signed = f"{alert_id}.{timestamp}.".encode() + body
    return ["v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode() for key in _keys(secret)]


@cache
def _tls(authorities: str) -> ssl.SSLContext:
    if not Path(authorities).is_dir():
        return client_context(authorities)
    context = client_context()
    context.load_verify_locations(capath=authorities)
    return context


def _wait_s(retry_after: str) -> float | None:
    """The header holds seconds or a date."""
    with suppress(ValueError, OverflowError):
        date = parsedate_tz(retry_after)
        seconds = mktime_tz(date) - time.time() if date else float(retry_after)
        return min(seconds, LONGEST_WAIT_S) if seconds > 0 else None
    return None


async def _post(request: requests.PreparedRequest) -> tuple[int, str]:
    """The answer's status and Retry-After. Its body is never read."""
    url = str(request.url)
    # The same variables as for requests, and so for Apprise, name the proxy and the authorities.
    proxy = requests.utils.select_proxy(url, requests.utils.get_environ_proxies(url))
    authorities = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE") or certifi.where()
    async with asyncio.timeout(TIMEOUT_S), aiohttp.ClientSession() as session:
        answer = await session.post(
            URL(requests.utils.urldefragauth(url), encoded=True),
            data=request.body,
            headers={name: str(value) for name, value in request.headers.items()},
            allow_redirects=False,  # a redirect would turn the POST into a GET, and lose the alert
            proxy=proxy and requests.utils.prepend_scheme_if_needed(proxy, "http"),
            ssl=_tls(authorities) if url.startswith("https:") else True,
        )
        answer.close()
        return answer.status, answer.headers.get("Retry-After", "")


class Channel(BaseChannel):
    webhook: Secret
    secret: Secret | None = None
    headers: dict[str, Secret] = Field(default={})

    _one_signature: bool = False  # what the receiver took last

    @field_validator("webhook")
    @classmethod
    def _is_url(cls, url: SecretStr) -> SecretStr:
        try:
            prepared = requests.Request("POST", url.get_secret_value()).prepare().url or ""
        except ValueError:
            prepared = ""
        if not prepared.startswith(("http://", "https://")):
            raise ValueError("expected an address such as https://example.org/hook")
        if chat := next((name for name, address in CHAT_ADDRESSES.items() if re.match(address, prepared)), None):
            raise ValueError(f"{chat} does not take our JSON: give the same address as `apprise` in place of `webhook`")
        return url

    @field_validator("secret")
    @classmethod
    def _is_key(cls, secret: SecretStr) -> SecretStr:
        if not _keys(secret.get_secret_value())[0]:
            raise ValueError("the secret is empty")
        return secret

    @field_validator("headers")
    @classmethod
    def _are_headers(cls, headers: dict[str, SecretStr]) -> dict[str, SecretStr]:
        for name, value in headers.items():
            line = name + value.get_secret_value()
            if not (line.isascii() and line.isprintable()):
                raise ValueError(f"the header {name!r} may hold printable ASCII only")
        return headers

    def send(self, alert: Alert) -> None:
        try:
            self._send(alert, self._one_signature)
        except Refused as error:
            secret = self.secret.get_secret_value() if self.secret else BASE64_PREFIX
            if secret.startswith(BASE64_PREFIX):
                raise
            if len(_keys(secret)) == 1:
                raise Refused(f"{error}; a Standard Webhooks library needs {BASE64_PREFIX} and base64") from None
            # The header is a list, but a receiver that was written for 0.1 may compare it as a whole.
            self._send(alert, not self._one_signature)
            self._one_signature = not self._one_signature

    def _send(self, alert: Alert, one_signature: bool) -> None:
        body, timestamp = alert.model_dump_json().encode(), str(int(time.time()))
        headers = {name: value.get_secret_value() for name, value in self.headers.items()} | {
            "Content-Type": "application/json",
            "Idempotency-Key": alert.id,
            "webhook-id": alert.id,
            "webhook-timestamp": timestamp,
        }
        if self.secret:
            signed = signatures(self.secret.get_secret_value(), alert.id, timestamp, body)
            headers["webhook-signature"] = signed[0] if one_signature else " ".join(signed)
        url = self.webhook.get_secret_value()
        try:
            request = requests.Request("POST", url, headers, data=body, auth=requests.utils.get_netrc_auth(url))
            # Not requests itself, whose limit is for each read, nor asyncio.run, which would wait for a stuck DNS.
            with closing(asyncio.new_event_loop()) as loop:
                status, retry_after = loop.run_until_complete(_post(request.prepare()))
        except TimeoutError:
            raise Undelivered(f"no answer within {TIMEOUT_S:g} s") from None
        except (aiohttp.ClientError, OSError) as error:
            raise Undelivered(type(error).__name__) from None  # its text holds the address, which may be the secret
        if status == HTTPStatus.GONE:
            raise Busy("HTTP 410: the address is gone, so correct it in the rules file", math.inf)
        if status >= HTTPStatus.BAD_REQUEST and (wait_s := _wait_s(retry_after)):
            raise Busy(f"HTTP {status}, with Retry-After", wait_s)
        if status >= HTTPStatus.MULTIPLE_CHOICES:
            raise (Undelivered if status in BUSY else Refused)(f"HTTP {status}")
