"""The page's static files, served from memory."""

import re
import zlib
from pathlib import Path

from aiohttp import web

# Not the system's table of types, which on some machines calls scripts plain text.
TYPES = {".css": "text/css", ".html": "text/html", ".js": "text/javascript", ".svg": "image/svg+xml"}


class Assets:
    def __init__(self) -> None:
        folder = Path(__file__).with_name("static")
        self._files = {path.name: path.read_bytes() for path in sorted(folder.iterdir()) if path.suffix in TYPES}
        # Without these, the browser would find these views' modules in several rounds of requests.
        modules = sorted(self._imported("app.js") | self._imported("overview.js") | self._imported("day.js"))
        links = "".join(f'<link rel="modulepreload" href="static/{name}">' for name in modules)
        self._files["index.html"] = self._files["index.html"].replace(b"<!-- modules -->", links.encode())

    def _imported(self, module: str) -> set[str]:
        """It, and the modules that it needs."""
        names = re.findall(r' from "\./(.+?)"', self._files[module].decode())
        return {module}.union(*map(self._imported, names))

    def response(self, name: str, status: int = 200) -> web.Response:
        return web.Response(
            body=self._files[name], status=status, content_type=TYPES[Path(name).suffix], charset="utf-8"
        )

    async def file(self, request: web.Request) -> web.Response:
        if (name := request.match_info["name"]) not in self._files:
            raise web.HTTPNotFound
        tag = f'"{zlib.crc32(self._files[name]):x}"'
        response = web.Response(status=304) if request.headers.get("If-None-Match") == tag else self.response(name)
        response.headers["ETag"] = tag
        return response
