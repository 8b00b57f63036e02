"""Sends QUIC and TLS frames of its choosing to our own programs, on 127.0.0.1 only.

Each frame and place gets a connection of its own, and a line of output: the frame, the place, and
"open", "closed CODE" or "silent". It fails if a connection cannot be made or a program crashes.
What the programs write to stderr is passed on.
"""

import argparse
import logging
import random
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from connection import PATIENCE, PLACES, Connection
from frames import FRAMES, LONG_FRAMES

LOOPBACK = "127.0.0.1"


def dial(options, sock, place, frames):
    sock.connect((LOOPBACK, options.dial))
    return Connection(sock, place, frames).try_frames(options.wait)


def receive_initial(sock):
    """Another test's node may still be writing to whoever had this port before."""
    while True:
        datagram, sender = sock.recvfrom(65536)
        if len(datagram) >= 1200 and datagram[0] & 0xB0 == 0x80:
            return datagram, sender


def listen(options, sock, place, frames):
    address = f"{LOOPBACK}:{sock.getsockname()[1]}"
    with subprocess.Popen(
        [*options.listen, address], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as program:
        try:
            sock.settimeout(PATIENCE)
            datagram, sender = receive_initial(sock)
            sock.connect(sender)
            result = Connection(sock, place, frames, datagram).try_frames(options.wait)
            sock.close()
            if options.stop:
                program.terminate()
            said = program.communicate(timeout=PATIENCE)[1].decode(errors="replace")
        finally:
            program.kill()
    sys.stderr.write(said)
    allowed = (0,) if options.stop else (0, 1)
    if program.returncode not in allowed or "Sanitizer" in said or "runtime error:" in said:
        raise ChildProcessError(f"it ended with status {program.returncode}: {said}")
    return result


def run_case(options, names, place):
    frames = [(FRAMES | LONG_FRAMES)[name] for name in names.split("+")]
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sock:
        sock.bind((LOOPBACK, 0))
        try:
            result = (dial if options.dial else listen)(options, sock, place, frames)
        except (OSError, subprocess.TimeoutExpired) as error:
            result = f"FAILED: {error}"
    return f"{names} {place} {result}"


def parse_options():
    places = "\n".join(f"  {name:12}{meaning}" for name, meaning in PLACES.items())
    parser = argparse.ArgumentParser(
        "quic_peer",
        description=__doc__,
        epilog=f"places:\n{places}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--frame", action="append", help="a name in frames.py, or A+B; by default each in turn")
    add("--skip", action="append", default=[], help="a frame to leave out")
    add("--place", action="append", choices=PLACES, help="by default each in turn")
    add("--mixes", type=int, default=0, help="add so many seeded sequences of three frames")
    add("--wait", type=float, default=PATIENCE, help="seconds after which the result is silent")
    add("--stop", action="store_true", help="the program runs until it is sent SIGTERM")
    role = parser.add_mutually_exclusive_group(required=True).add_argument
    role("--dial", type=int, metavar="PORT", help="dial a node")
    role("--listen", nargs=argparse.REMAINDER, help="run this command, plus our address, each time")
    return parser.parse_args()


def main():
    options = parse_options()
    logging.disable()
    names = [name for name in options.frame or FRAMES if name not in options.skip]
    places = options.place or list(PLACES)
    rng = random.Random(1)
    cases = [(name, place) for name in names for place in places]
    cases += [("+".join(rng.choices(names, k=3)), rng.choice(places)) for _ in range(options.mixes)]
    # Threads, so that the waits for a silent peer overlap.
    with ThreadPoolExecutor(6) as pool:
        lines = list(pool.map(lambda case: run_case(options, *case), cases))
    print(*lines, sep="\n")
    return any(" FAILED: " in line for line in lines)


sys.exit(main())
