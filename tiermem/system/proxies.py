"""Proxies as people set them, for the libraries that make our requests."""

import os


def name_socks_version() -> None:
    """Desktops and proxy tools write socks://, which neither httpx nor requests knows."""
    for name, value in list(os.environ.items()):
        if name.lower().endswith("_proxy") and value.lower().startswith("socks://"):
            os.environ[name] = "socks5h://" + value[len("socks://") :]
