"""Succeeds if this container's `serve`, `refine` or page says that it is alive."""

import contextlib
import os
import sys
from http.client import HTTPConnection

chosen = [int(port) for name in ("CLADECAST_METRICS_PORT", "CLADECAST_PORT") if (port := os.environ.get(name))]
for port in chosen or (9464, 9465, 8080):
    with contextlib.suppress(OSError), contextlib.closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request("GET", "/healthz")
        sys.exit(connection.getresponse().status != 200)
sys.exit("nothing answers /healthz")
