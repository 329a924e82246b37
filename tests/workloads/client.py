"""Fetches paths from a server on loopback and reports the answers: client.py PORT PATH..."""

import json
import socket
import sys
import time
from http.client import HTTPConnection

from harness import pause


def wait_for(port):
    while True:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.02)


def fetch(port, path):
    connection = HTTPConnection("127.0.0.1", port)
    connection.request("GET", path)
    return json.load(connection.getresponse())


def main(port, *paths):
    wait_for(int(port))
    pause()
    pause(truths=[fetch(int(port), path) for path in paths])


main(*sys.argv[1:])
