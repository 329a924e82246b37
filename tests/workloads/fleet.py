"""Workers of a Django site that take turns: fleet.py WORKERS FIFO.

A worker answers one request for each byte that it can take from the FIFO, and puts the byte back.
The number of bytes is thus the number of busy cores.
"""

import gc
import io
import os
import random
import sys

import storefront
from harness import pause


def request(path):
    environ = {"REQUEST_METHOD": "GET", "PATH_INFO": path, "SERVER_NAME": "shop",
               "SERVER_PORT": "80", "wsgi.input": io.BytesIO(), "wsgi.url_scheme": "http"}
    response = storefront.application(environ, lambda status, headers: None)
    assert response.status_code == 200


def serve(turns):
    while True:
        turn = os.read(turns, 1)
        request(random.choice(["/catalogue", "/checkout"]))
        os.write(turns, turn)


def main(workers, fifo):
    turns = os.open(fifo, os.O_RDWR)
    request("/catalogue")
    request("/checkout")
    gc.freeze()
    for _ in range(int(workers) - 1):
        if os.fork() == 0:
            serve(turns)
    pause()
    serve(turns)


main(*sys.argv[1:])
