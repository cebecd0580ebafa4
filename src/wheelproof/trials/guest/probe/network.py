"""Refusing the network while a module is imported."""

from __future__ import annotations

import sys

from wheelproof.trials.guest.probe.recording import current, record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

REFUSAL = "wheelproof refuses connections while a module is imported"
_SENDING_EVENTS = ("socket.connect", "socket.sendto", "socket.sendmsg")
NETWORK_EVENTS = (*_SENDING_EVENTS, "socket.getaddrinfo", "socket.gethostbyname")
_LOCAL_HOSTS = (None, "", "localhost")


def guard_network(event: str, arguments: tuple[Any, ...], caller: FrameType) -> None:
    """Refuse one of the NETWORK_EVENTS, unless it neither names an address nor needs a name server."""
    if event in _SENDING_EVENTS:
        address = arguments[1]
        if address is not None:
            refuse(address, caller)
        return
    host = arguments[0]
    if isinstance(host, bytes):
        host = host.decode()
    if needs_name_server(host):
        refuse(host, caller)


def needs_name_server(host: Any) -> bool:
    if host in _LOCAL_HOSTS:
        return False
    if ":" in host or host.replace(".", "").isdigit():
        return False
    return bool(host != sys.modules["_socket"].gethostname())


def refuse(address: object, caller: FrameType) -> None:
    if caller.f_code.co_name.endswith("socketpair"):  # Windows makes its pairs over loopback
        return
    record(id=current.get("id"), address=str(address), frames=stack(caller)[-60:])
    raise ConnectionRefusedError(111, REFUSAL)


def stack(frame: FrameType | None) -> list[tuple[str, int, str]]:
    """List the frames that lead to this one, outermost first."""
    frames = []
    while frame:
        frames.append((frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name))
        frame = frame.f_back
    return frames[::-1]
