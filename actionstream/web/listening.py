"""The page's socket. `run` tries it before anything starts, so this module imports little."""

import socket

from schemas.errors import UserError


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0]
        raise UserError(f"cannot listen on {host}, port {port}: {cause}. Choose another --host or --port") from error
