"""Which route a request is meant for."""

from collections.abc import Sequence

from fastapi.routing import APIRoute
from starlette.routing import BaseRoute

from .names import NAMESPACE
from .store import Hub


def served_path(hub: Hub, routes: Sequence[BaseRoute], method: str, path: str) -> str | None:
    """The path as a route takes it, with the owner that the client may have left out. None if no route does.

    /api/models/a/refs may be the repo a/refs, or the refs of lab/a. The repo that exists decides.
    """
    start = "/api/models" if path.startswith("/api/models/") else ""
    readings = [
        (reading, match.groupdict())
        for reading in (path, f"{start}/{NAMESPACE}{path.removeprefix(start)}")
        for route in routes
        if isinstance(route, APIRoute) and method in (route.methods or ())
        if (match := route.path_regex.match(reading))
    ]
    for reading, named in readings:
        if "name" in named and hub.has(f"{named['namespace']}/{named['name']}"):
            return reading
    return readings[0][0] if readings else None
