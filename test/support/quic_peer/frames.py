"""What the test peer can send, by name: every frame type of RFC 9000 section 19, with ordinary and
extreme values, and every type of TLS 1.3 message."""

from aioquic.buffer import encode_uint_var

HUGE = 2**62 - 1


class Tls(bytes):
    """Bytes for the CRYPTO stream, after whatever the real handshake has put there."""


class Endless(Tls):
    """More of the real handshake's first message, whose length is changed to 16 MiB."""


class NewKeys(bytes):
    """Frames that go under the next key phase (RFC 9001 section 6), if the packet has one."""


def frame(*fields):
    return b"".join(f if isinstance(f, bytes) else encode_uint_var(f) for f in fields)


def sized(data):
    return frame(len(data), data)


def message(kind, body=b"", size=None):
    return Tls(bytes([kind]) + (len(body) if size is None else size).to_bytes(3, "big") + body)


def id_of(sequence, size=8):
    return bytes([sequence % 256]) * size


def new_id(sequence, retire_below, size=8):
    return frame(0x18, sequence, retire_below, sized(id_of(sequence, size)), id_of(sequence, 16))


KEY_UPDATE = message(24, b"\0")
TICKET = message(4, bytes(8) + b"\0" + b"\0\6ticket" + b"\0\0")

FRAMES = {
    "padding": bytes(20),
    "ping": frame(0x01),
    "ack": frame(0x02, 0, 0, 0, 0),
    "ack-unsent": frame(0x02, HUGE, HUGE, 0, HUGE),
    "ack-below-zero": frame(0x02, 1, 0, 1, 0, 5, 5),
    "ack-ecn": frame(0x03, 0, 0, 0, 0, HUGE, HUGE, HUGE),
    "reset-stream": frame(0x04, 0, 0, 0),
    "reset-stream-huge": frame(0x04, 4, HUGE, HUGE),
    "stop-sending": frame(0x05, 0, 0),
    "stop-sending-side": frame(0x05, 4, 0),
    "crypto-empty": frame(0x06, 0, 0),
    "crypto-at-start": frame(0x06, 0, sized(KEY_UPDATE)),
    "crypto-gap": frame(0x06, 30000, sized(b"x")),
    "crypto-far": frame(0x06, HUGE - 1, sized(b"x")),
    "new-token": frame(0x07, sized(b"token")),
    "new-token-empty": frame(0x07, 0),
    "stream": frame(0x08, 0, b"\xba"),
    "stream-fin": frame(0x09, 0),
    "stream-empty": frame(0x0A, 0, 0),
    "stream-side-fin": frame(0x0B, 4, sized(b"\xba")),
    "stream-gap": frame(0x0C, 0, 1000, b"x"),
    "stream-far-fin": frame(0x0D, 0, HUGE - 1, b"x"),
    "stream-of-listener": frame(0x0E, 1, 0, sized(b"x")),
    "stream-one-way": frame(0x0F, 2, 0, sized(b"x")),
    "stream-third": frame(0x0A, 8, sized(b"x")),
    "max-data": frame(0x10, HUGE),
    "max-stream-data": frame(0x11, 0, HUGE),
    "max-streams": frame(0x12, 2**60),
    "max-streams-one-way": frame(0x13, HUGE),
    "data-blocked": frame(0x14, 0),
    "stream-data-blocked": frame(0x15, 0, 0),
    "streams-blocked": frame(0x16, 0),
    "streams-blocked-one-way": frame(0x17, HUGE),
    "new-id": new_id(9, 0),
    "new-id-empty": new_id(9, 0, size=0),
    "new-id-replacing": new_id(20, 20),
    "new-id-last": new_id(HUGE, HUGE),
    "new-id-retired-twice": new_id(20, 20) + new_id(10, 0) * 2,
    "retire-id": frame(0x19, 1),
    "retire-id-in-use": frame(0x19, 0),
    "retire-id-unissued": frame(0x19, HUGE),
    "path-challenge": frame(0x1A, bytes(8)),
    "path-response": frame(0x1B, bytes(8)),
    "close": frame(0x1C, 1, 0, sized(b"\x1b[2J%n\xff" * 20)),
    "close-application": frame(0x1D, HUGE, 0),
    "handshake-done": frame(0x1E),
    "datagram": frame(0x30, b"x"),
    "datagram-sized": frame(0x31, sized(b"x")),
    "unknown": frame(0x21),
    "cut-short": frame(0x06, 0, 900),
    "new-keys": NewKeys(frame(0x01)),
    "tls-client-hello": message(1, bytes(40)),
    "tls-server-hello": message(2, bytes(40)),
    "tls-ticket": TICKET,
    "tls-end-of-early-data": message(5),
    "tls-extensions": message(8, bytes(2)),
    "tls-certificate": message(11, bytes(4)),
    "tls-certificate-request": message(13, b"\1x\0\x08\0\x0d\0\4\0\2\4\3"),
    "tls-certificate-verify": message(15, b"\4\3\0\0"),
    "tls-finished": message(20, bytes(32)),
    "tls-key-update": KEY_UPDATE,
    "tls-key-update-asked": message(24, b"\1"),
    "tls-ticket-then-key-update": Tls(TICKET + KEY_UPDATE),
    "tls-unknown": message(99),
    "tls-unfinished": message(4, size=2**24 - 1),
}

# Too slow to send in every place, so only tests that name them do.
LONG_FRAMES = {
    "tls-long-ticket": message(4, bytes(2**20), size=2**24 - 1),
    "tls-long-hello": Endless(bytes(2**17)),
}
