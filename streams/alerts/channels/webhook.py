"""A JSON POST, signed as the Standard Webhooks specification describes."""

import base64
import hmac
import time
from http import HTTPStatus

import requests
from pydantic import Field, SecretStr, field_validator

from streams.alerts.alert import Alert
from streams.alerts.channels import TIMEOUT_S, BaseChannel, Refused, Secret, Undelivered

BASE64_PREFIX = "whsec_"
BUSY = {
    HTTPStatus.REQUEST_TIMEOUT,
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
}


def _key(secret: str) -> bytes:
    if secret.startswith(BASE64_PREFIX):
        return base64.b64decode(secret.removeprefix(BASE64_PREFIX) + "==")
    return secret.encode()


def signature(secret: str, alert_id: str, timestamp: str, body: bytes) -> str:
    digest = hmac.digest(_key(secret), f"{alert_id}.{timestamp}.".encode() + body, "sha256")
    return "v1," + base64.b64encode(digest).decode()


class Channel(BaseChannel):
    webhook: Secret
    secret: Secret | None = None
    headers: dict[str, Secret] = Field(default={})

    @field_validator("webhook")
    @classmethod
    def _is_url(cls, url: SecretStr) -> SecretStr:
        try:
            prepared = requests.Request("POST", url.get_secret_value()).prepare().url or ""
        except ValueError:
            prepared = ""
        if not prepared.startswith(("http://", "https://")):
            raise ValueError("expected an address such as https://example.org/hook")
        return url

    @field_validator("secret")
    @classmethod
    def _is_key(cls, secret: SecretStr) -> SecretStr:
        if not _key(secret.get_secret_value()):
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
        body, timestamp = alert.model_dump_json().encode(), str(int(time.time()))
        headers = {name: value.get_secret_value() for name, value in self.headers.items()} | {
            "Content-Type": "application/json",
            "Idempotency-Key": alert.id,
            "webhook-id": alert.id,
            "webhook-timestamp": timestamp,
        }
        if self.secret:
            headers["webhook-signature"] = signature(self.secret.get_secret_value(), alert.id, timestamp, body)
        url = self.webhook.get_secret_value()
        try:
            # A redirect would turn the POST into a GET, and lose the alert. The answer's body is never read.
            answer = requests.post(url, body, headers=headers, timeout=TIMEOUT_S, allow_redirects=False, stream=True)
        except requests.RequestException as error:
            raise Undelivered(type(error).__name__) from None  # its text holds the address, which may be the secret
        answer.close()
        if answer.status_code >= HTTPStatus.MULTIPLE_CHOICES:
            raise (Undelivered if answer.status_code in BUSY else Refused)(f"HTTP {answer.status_code}")
