"""The ACTIONSTREAM_* environment variables, which every command and the worker share."""

import difflib
import os
import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, FilePath, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from schemas.errors import UserError
from schemas.running_site import read_report
from schemas.topics import Topics

PREFIX = "ACTIONSTREAM_"
KAFKA_PORT = 9092
_ADDRESS = re.compile(r"(?:(?:kafka|plaintext)://)?([\w.-]+|\[[0-9a-f:]+\])(?::(\d{1,5}))?/?", re.IGNORECASE)
_ENCRYPTED_OR_LOCAL = re.compile(r"https:|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/|$)")
_PAIRS = (
    ("sasl_username", "sasl_password"),
    ("tls_cert_file", "tls_key_file"),
    ("registry_username", "registry_password"),
)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True, allow_inf_nan=False)

    broker: str = Field(default=f"127.0.0.1:{KAFKA_PORT}", description="HOST:PORT, or several with commas between them")
    compression: Literal["lz4", "zstd", "snappy", "gzip", "none"] | None = Field(
        default=None, description="Of what this process writes; unset, lz4 for silhouettes and none for the rest"
    )
    fetch_wait_ms: int = Field(
        default=50, ge=10, le=500, description="How long a request for records waits if there are none"
    )
    prefix: str = Field(
        default="actionstream",
        pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$",
        description="Begins every topic and group name",
    )

    tls: bool = Field(default=False, description="Encrypt, trusting the system's authorities. Any TLS file implies it")
    tls_ca_file: FilePath | None = Field(
        default=None, description="PEM file of the authority that signed the brokers' keys"
    )
    tls_cert_file: FilePath | None = Field(
        default=None, description="PEM certificate, for brokers that ask clients for one"
    )
    tls_key_file: FilePath | None = Field(default=None, description="PEM key of that certificate")
    sasl_username: str | None = Field(default=None, description="Log in with SASL")
    sasl_password: SecretStr | None = Field(default=None, description="That user's password")
    sasl_mechanism: Literal["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN", "OAUTHBEARER"] = Field(
        default="SCRAM-SHA-512", description="Or SCRAM-SHA-256; or PLAIN or OAUTHBEARER, with TLS"
    )
    oauth_token_url: str | None = Field(default=None, description="Where OAUTHBEARER gets its tokens")
    oauth_scope: str | None = Field(default=None, description="The scope to ask for")
    oauth_extensions: str | None = Field(
        default=None, pattern=r"^[A-Za-z]+=[^,\s]+(,[A-Za-z]+=[^,\s]+)*$", description="NAME=VALUE,... for the broker"
    )

    registry_url: str | None = Field(default=None, description="A Schema Registry, whose wire format is then written")
    registry_username: str | None = Field(default=None, description="Log in to it with HTTP basic authentication")
    registry_password: SecretStr | None = Field(default=None, description="That user's password")
    registry_ca_file: FilePath | None = Field(default=None, description="PEM file of the authority that signed its key")

    partitions: int = Field(
        default=4, ge=1, le=10_000, description="Of new topics; the most workers that can share the zones"
    )
    replication: int | None = Field(
        default=None, ge=1, le=9, description="Of new topics; unset, as many as there are brokers, up to 3"
    )
    features_retention_h: float = Field(
        default=24, gt=0, le=1e6, description="How long the features topic keeps records"
    )
    events_retention_h: float = Field(default=720, gt=0, le=1e6, description="For events, presence and dead letters")

    checkpoint_s: float = Field(default=10, ge=0.1, le=600, description="Time between a worker's checkpoints")
    silence_s: float = Field(default=5, ge=2, le=3600, description="A zone is silent after this long without a record")
    reconnect_s: float = Field(default=15, ge=0, le=3600, description="After a broker outage, no silence for this long")
    zone_expiry_s: float = Field(default=3600, ge=1, description="A silent zone is forgotten after this long")
    metrics_host: str = Field(default="127.0.0.1", description="Where a worker serves /metrics and /health")
    metrics_port: int | None = Field(default=None, ge=0, le=65535, description="Unset, the first free port from 9470")

    finder: str = Field(default="learned", description="Finds people for the cameras that name no finder")
    weights: Path | None = Field(default=None, description="The folder of the learned finder's networks")

    data: Path | None = Field(default=None, description="The data folder of `run`, and of the commands that operate it")

    web_token: SecretStr | None = Field(default=None, description="The web page's token. Unset, it makes one")

    @field_validator("broker")
    @classmethod
    def _addresses(cls, text: str) -> str:
        found = [_ADDRESS.fullmatch(part) for part in re.split(r"[,;\s]+", text.strip(",; \t\r\n"))]
        addresses = [(match[1], int(match[2] or KAFKA_PORT)) for match in found if match]
        if len(addresses) < len(found) or not all(0 < port < 65536 for _, port in addresses):
            raise ValueError(
                "expected HOST:PORT, with commas between several; TLS and logins have settings of their own"
            )
        return ",".join(f"{host}:{port}" for host, port in addresses)

    @field_validator("sasl_mechanism", mode="before")
    @classmethod
    def _upper_case(cls, text: str) -> str:
        return text.upper()

    @field_validator("compression", mode="before")
    @classmethod
    def _lower_case(cls, text: str | None) -> str | None:
        return text and text.lower()

    @field_validator("oauth_token_url", "registry_url")
    @classmethod
    def _web_address(cls, text: str | None) -> str | None:
        if text is not None and not re.fullmatch(r"https?://[^/@\s]+(/\S*)?", text):
            raise ValueError("expected http://HOST:PORT or https://HOST:PORT; logins have settings of their own")
        return text

    @model_validator(mode="after")
    def _complete(self) -> Self:
        for first, second in _PAIRS:
            if (getattr(self, first) is None) != (getattr(self, second) is None):
                raise ValueError(f"set both {PREFIX}{first.upper()} and {PREFIX}{second.upper()}, or neither")
        if self.sasl_username and self.sasl_mechanism in ("PLAIN", "OAUTHBEARER") and not self.encrypted:
            raise ValueError(f"SASL {self.sasl_mechanism} would send the login in the clear: set {PREFIX}TLS=true")
        oauth = (self.sasl_mechanism == "OAUTHBEARER", bool(self.oauth_token_url))
        if any(oauth) and not (all(oauth) and self.sasl_username):
            raise ValueError(
                f"OAuth needs {PREFIX}SASL_MECHANISM=OAUTHBEARER, {PREFIX}OAUTH_TOKEN_URL, "
                f"and the client's login in {PREFIX}SASL_USERNAME and {PREFIX}SASL_PASSWORD"
            )
        if self.oauth_token_url and not _ENCRYPTED_OR_LOCAL.match(self.oauth_token_url):
            raise ValueError(f"{PREFIX}OAUTH_TOKEN_URL would get the login in the clear: use https")
        return self

    @property
    def encrypted(self) -> bool:
        return bool(self.tls or self.tls_ca_file or self.tls_cert_file)

    @property
    def topics(self) -> Topics:
        return Topics.named(self.prefix)

    @property
    def data_folder(self) -> Path:
        return self.data or user_folder("XDG_DATA_HOME", ".local/share") / "site"

    @property
    def worker_group(self) -> str:
        return f"{self.prefix}.worker"

    def environment(self) -> dict[str, str]:
        """The variables that give a child process these settings."""
        chosen = {name: getattr(self, name) for name in self.model_fields_set}
        return {
            PREFIX + name.upper(): value.get_secret_value() if isinstance(value, SecretStr) else str(value)
            for name, value in chosen.items()
            if value is not None
        }


def user_folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default) / "actionstream"


def load_settings(find_site: bool = True, **given: Any) -> Settings:
    """From the environment, except for those that are given.

    If no broker is named, and `actionstream run` is running in the data folder, that site's broker is taken.
    """
    known = [PREFIX + name.upper() for name in Settings.model_fields]
    for name in os.environ:
        if name.upper().startswith(PREFIX) and name.upper() not in known:
            nearest = difflib.get_close_matches(name.upper(), known, n=1, cutoff=0.85)
            hint = f"did you mean {nearest[0]}?" if nearest else f"the settings are {', '.join(known)}"
            raise UserError(f"unknown setting {name}; {hint}")
    try:
        settings = Settings(**given)
        if find_site and "broker" not in settings.model_fields_set and (site := read_report(settings.data_folder)):
            return Settings(**{"broker": site["broker"]["address"], "prefix": site["broker"]["prefix"]} | given)
        return settings
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{PREFIX}{str(name).upper()}: " for name in first["loc"][:1])
        raise UserError(where + first["msg"].removeprefix("Value error, ")) from None
