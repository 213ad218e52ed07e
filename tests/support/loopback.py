"""Keeps Python's sockets on this machine. Helpers in other environments use it too."""

import socket

_LOCAL = ("127.0.0.1", "localhost", "::1", "0.0.0.0", "", None)


def guards():
    """What to set in the socket module."""
    look_up, connect = socket.getaddrinfo, socket.socket.connect

    def check(host):
        if host not in _LOCAL and host != socket.gethostname():
            raise PermissionError(f"The tests reach no other host, such as {host}.")

    def checked_look_up(host, *rest, **options):
        check(host)
        return look_up(host, *rest, **options)

    def checked_connect(self, address):
        check(address[0] if isinstance(address, tuple) else None)
        return connect(self, address)

    return [(socket, "getaddrinfo", checked_look_up), (socket.socket, "connect", checked_connect)]
