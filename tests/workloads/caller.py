"""A client on loopback: caller.py PORT LOADERS.

That many threads fetch /browse for ever. Each line of JSON on standard input is sent as a request,
on a connection that stays open until the next, and the answer's status and headers are reported.
"""

import json
import socket
import sys
import threading
import time
from http.client import HTTPConnection, HTTPResponse

from harness import report

PORT = int(sys.argv[1])


def browse():
    connection = HTTPConnection("127.0.0.1", PORT)
    connection.request("GET", "/browse")
    connection.getresponse().read()
    connection.close()


def load():
    while True:
        browse()


def send(text):
    connection = socket.create_connection(("127.0.0.1", PORT))
    connection.sendall(text.encode("latin-1"))
    response = HTTPResponse(connection)
    response.begin()
    report(status=response.status, size=len(response.read()), **dict(response.getheaders()))
    return connection


while socket.socket().connect_ex(("127.0.0.1", PORT)):
    time.sleep(0.02)
for _ in range(int(sys.argv[2])):
    browse()
    threading.Thread(target=load, daemon=True).start()
report()
for line in sys.stdin:
    kept = send(json.loads(line)) if line.strip() else None
