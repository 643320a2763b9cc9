"""Addresses."""

import ipaddress

UNUSABLE_PROXY = (
    "ALL_PROXY, HTTPS_PROXY or HTTP_PROXY is of a kind that cannot be used; "
    "start it with http://, https:// or socks5://"
)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
