"""Keep a stranger's address from reaching this machine or a private network."""

import socket
from collections.abc import Collection
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any

from plantseg.errors import UsageError

NAT64 = ip_network("64:ff9b::/96")
# Clouds answer a machine about itself at these too, which Python may take for public.
CLOUD_SERVICES = ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32")


def is_public(ip: str) -> bool:
    """By its number alone. An IPv6 address that wraps an IPv4 one is judged as that."""
    address = ip_address(ip)
    if isinstance(address, IPv6Address):
        translated = IPv4Address(address.packed[-4:]) if address in NAT64 else None
        if wrapped := address.ipv4_mapped or address.sixtofour or translated:
            return is_public(str(wrapped))
        if address.is_site_local:
            return False
    is_special = address.is_multicast or address.is_reserved
    return address.is_global and not (is_special or any(address in x for x in CLOUD_SERVICES))


def is_this_machine(family: int, place: Any) -> bool:
    """It may have a public address. Connecting a UDP socket finds the route, and sends nothing."""
    with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.connect(place)
        return bool(probe.getsockname()[0] == place[0])
    return False


def is_forbidden(found: Any) -> bool:
    """`found` is one of the answers of `getaddrinfo`."""
    family, *_, place = found
    return not is_public(place[0]) or is_this_machine(family, place)


def public_socket(found: Any) -> socket.socket:
    """The test is made again for each connection, as a name may change its answer."""
    if is_forbidden(found):
        raise PermissionError(0, "it is on this machine or a private network")
    return socket.socket(*found[:3])


def allowed_hosts(given: str | Collection[str] | None) -> list[str]:
    """The values of --allow-host."""
    hosts = [host.strip().lower() for host in ([given] if isinstance(given, str) else given or ())]
    if any(not host or set(host) & set("/@*?, ") for host in hosts):
        raise UsageError("--allow-host takes one host, such as scans.example.org or 10.0.0.5:8080")
    return sorted(set(hosts))


def is_among(host: str, port: int | None, allowed: Collection[str]) -> bool:
    return any(x in allowed for x in (host, f"[{host}]", f"{host}:{port}", f"[{host}]:{port}"))
