"""bad_server.py CERTIFICATE KEY: an HTTPS server on loopback that fails as its port's name says.

It prints NAME=PORT for each way to fail, then "ready: all". It forwards nothing.
"""
import socket
import ssl
import sys
import threading
import time

PAGE = b"<html><body>\x1b[2JSign in to go on</body></html>"
ANSWERS = {
    "bad_gateway": (502, "text/plain", b""),
    "unavailable": (503, "text/html", PAGE),
    "gateway_timeout": (504, "application/json", b'{"message":"upstream"}'),
    "plain": (503, "text/plain", b"no\x1b ledger"),
    "page": (200, "text/html", PAGE),
    "sign_in": (401, "text/html", PAGE),
    "busy": (429, "application/json", b'{"error":"too many requests"}'),
    "useless": (200, "application/json", b"{}"),
    "proxy": (407, "text/html", PAGE),
}
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(*sys.argv[1:])


def head(status, kind, length):
    return (f"HTTP/1.1 {status} X\r\nContent-Type: {kind}\r\nContent-Length: {length}\r\n"
            "Connection: close\r\n\r\n").encode()


def serve(name, client):
    try:
        if name not in ("handshake", "proxy"):
            client = tls.wrap_socket(client, server_side=True)
        client.recv(65536)
        if name in ANSWERS:
            status, kind, body = ANSWERS[name]
            client.sendall(head(status, kind, len(body)) + body)
        elif name == "trickle":
            client.sendall(head(200, "application/json", 99999))
            while True:
                client.sendall(b" " * 10)
                time.sleep(0.1)
        elif name == "interim":
            while True:
                client.sendall(b"HTTP/1.1 102 Processing\r\n\r\n")
                time.sleep(0.1)
        while client.recv(65536):
            pass
    except OSError:
        pass
    client.close()


def accept(name, listener):
    while True:
        threading.Thread(target=serve, args=(name, listener.accept()[0])).start()


for way in ["handshake", "silent", "trickle", "interim", *ANSWERS]:
    port = socket.create_server(("127.0.0.1", 0))
    print(f"{way}={port.getsockname()[1]}")
    threading.Thread(target=accept, args=(way, port)).start()
print("ready: all", flush=True)
