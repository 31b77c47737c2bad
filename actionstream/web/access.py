"""Who may use the page, and from where."""

import hmac
import secrets
import time
from ipaddress import ip_address

from aiohttp import web

from actionstream.web.store import EventStore

CHANGE_HEADER = "X-Actionstream"
SESSION_S = 30 * 86_400
TICKET_S = 120  # for a browser to start
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "strict-origin",  # the address may hold the token
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return False


def check_site(request: web.Request) -> None:
    """Refuse a change that another site made the browser send."""
    if request.method in ("GET", "HEAD"):
        return
    # Another origin cannot add a header without a preflight, and none is ever granted.
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    ours = site == "same-origin" if site else origin is None or origin.partition("://")[2] == request.host
    if not ours or CHANGE_HEADER not in request.headers:
        raise web.HTTPForbidden(text=f"A change must come from this page, with the {CHANGE_HEADER} header.")


def _same(one: str, other: str) -> bool:
    return hmac.compare_digest(*(text.encode(errors="surrogatepass") for text in (one, other)))


class AccessControl:
    """A browser's cookie is a session that the token has signed, so the token itself is not left in the browser."""

    def __init__(self, token: str, store: EventStore) -> None:
        self._token, self._store = token, store
        self._signed_out: list[str] = store.note("signed_out") or []
        self._ticket, self._ticket_until_s = "", 0.0
        # Browsers share cookies among the ports of a host, where another page may run.
        self._cookie = f"actionstream-{self._signature('cookie')[:8]}"

    def ticket(self) -> str:
        """Stands in for the token once. It goes on a browser's command line, which other users can read."""
        self._ticket, self._ticket_until_s = secrets.token_hex(24), time.monotonic() + TICKET_S
        return self._ticket

    def admits(self, request: web.Request) -> bool:
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        offers = (bearer, request.query.get("token", ""))
        return any(_same(offer, self._token) for offer in offers) or self._session(request) is not None

    def sign_in(self, request: web.Request, token: str, response: web.StreamResponse) -> bool:
        if _same(token, self._ticket) and time.monotonic() < self._ticket_until_s:
            self._ticket_until_s = 0
        elif not _same(token, self._token):
            return False
        session = f"{int(time.time()) + SESSION_S}-{secrets.token_hex(12)}"
        secure = any(request.headers.get(name, "").startswith("https") for name in ("Origin", "X-Forwarded-Proto"))
        value = f"{session}.{self._signature(session)}"
        response.set_cookie(self._cookie, value, max_age=SESSION_S, httponly=True, samesite="Lax", secure=secure)
        return True

    def sign_out(self, request: web.Request, response: web.StreamResponse) -> None:
        """A copy of the cookie stops working too."""
        if session := self._session(request):
            self._signed_out = [*filter(_lasts, self._signed_out), session]
            self._store.set_note("signed_out", self._signed_out)
        response.del_cookie(self._cookie)

    def _session(self, request: web.Request) -> str | None:
        session, _, signature = request.cookies.get(self._cookie, "").partition(".")
        valid = _same(signature, self._signature(session)) and session not in self._signed_out and _lasts(session)
        return session if valid else None

    def _signature(self, text: str) -> str:
        key, message = (each.encode(errors="surrogatepass") for each in (self._token, text))
        return hmac.new(key, message, "sha256").hexdigest()


def _lasts(session: str) -> bool:
    return int(session.partition("-")[0]) > time.time()
