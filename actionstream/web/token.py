"""The page's token, and the address that carries it. This is quick to import, so a parent can print the address."""

import os
import secrets
from pathlib import Path

from schemas.errors import UserError
from schemas.settings import Settings

TOKEN_FILE = "token"
MIN_TOKEN_LENGTH = 16


def page_token(settings: Settings, folder: Path) -> str:
    """That of the settings, or else the folder's own. It is made once, so browsers stay signed in after a restart."""
    if settings.web_token:
        token, where = settings.web_token.get_secret_value(), "ACTIONSTREAM_WEB_TOKEN"
    else:
        token, where = _stored_token(folder / TOKEN_FILE), str(folder / TOKEN_FILE)
    if len(token) < MIN_TOKEN_LENGTH:
        raise UserError(f"the page's token in {where} needs at least {MIN_TOKEN_LENGTH} characters")
    return token


def page_address(settings: Settings, folder: Path, host: str, port: int) -> str:
    """A token that the user chose is left out: they have it, and the address may go into a log."""
    query = "" if settings.web_token else f"?token={page_token(settings, folder)}"
    return plain_address(host, port) + query


def plain_address(host: str, port: int) -> str:
    name = {"0.0.0.0": "localhost", "::": "localhost"}.get(host, f"[{host}]" if ":" in host else host)
    return f"http://{name}:{port}/"


def _stored_token(path: Path) -> str:
    if not (path.exists() and path.stat().st_size):  # a power cut can leave it empty
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(secrets.token_hex(24) + "\n")
    return path.read_text("utf-8-sig").strip()
