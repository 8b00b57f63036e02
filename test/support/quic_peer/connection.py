"""A QUIC connection on loopback that behaves well, except that it sends chosen frames at one place.
aioquic does the handshake and the encryption."""

import datetime
import select
import ssl
import time

from aioquic.buffer import Buffer
from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.connection import QuicConnection, QuicConnectionId, QuicConnectionState
from aioquic.quic.events import PingAcknowledged
from aioquic.quic.packet import QuicPacketType, pull_quic_header
from aioquic.tls import Epoch
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from frames import Endless, NewKeys, Tls, id_of

PLACES = {
    "initial": "in an Initial packet, behind the hello",
    "handshake": "in a Handshake packet: frames before the real ones, TLS behind the Finished",
    "finished": "in a Handshake packet of its own, after the Finished",
    "overtaking": "in a 1-RTT packet that arrives before its keys are known",
    "early": "in the first 1-RTT packet",
    "open": "on an open connection",
    "repeated": "on an open connection, twice in each of three packets",
}
PACKET_TYPES = {
    Epoch.INITIAL: QuicPacketType.INITIAL,
    Epoch.HANDSHAKE: QuicPacketType.HANDSHAKE,
    Epoch.ONE_RTT: QuicPacketType.ONE_RTT,
}
PROTOCOLS = ["ledgerkit/1", "hedgehog-ledger/0.0.1", "hedgehog/0.0.4", "gridspork/0.0.4"]
PATIENCE = 60  # seconds; only a failing test waits so long

KEY = ec.generate_private_key(ec.SECP256R1())
NAME = x509.Name.from_rfc4514_string("CN=test")
CERTIFICATE = x509.CertificateBuilder(
    NAME, NAME, KEY.public_key(), 1, datetime.datetime(2000, 1, 1), datetime.datetime(2100, 1, 1)
).sign(KEY, hashes.SHA256())


class Connection(QuicConnection):
    def __init__(self, sock, place, frames, first_datagram=None):
        """Over a connected socket. It listens if it is given the dialler's first datagram."""
        config = QuicConfiguration(alpn_protocols=PROTOCOLS, verify_mode=ssl.CERT_NONE)
        config.max_datagram_size = 1450  # a listener's handshake and the frames fit in one
        self.sock, self.address, self.place = sock, sock.getpeername(), place
        self.unsent, self.is_open = frames, False
        if first_datagram is None:
            super().__init__(configuration=config)
            self.connect(self.address, time.monotonic())
            for stream in 0, 4:  # so that aioquic takes answers to our STREAM frames
                self._get_or_create_stream_for_send(stream)
            return
        config.is_client, config.certificate, config.private_key = False, CERTIFICATE, KEY
        header = pull_quic_header(Buffer(data=first_datagram), host_cid_length=8)
        super().__init__(
            configuration=config, original_destination_connection_id=header.destination_cid
        )
        self.receive_datagram(first_datagram, self.address, time.monotonic())

    def put_frames(self, builder, epoch):
        if not self.unsent or not self._cryptos[epoch].send.is_valid():
            return
        times, packets = (2, 3) if self.place == "repeated" else (1, 1)
        for frame in self.unsent * packets:
            if isinstance(frame, Endless):
                self._crypto_streams[epoch].sender._buffer[1:4] = b"\xff\xff\xff"
            if isinstance(frame, Tls):
                self._crypto_streams[epoch].sender.write(frame * times)
            else:
                builder.start_packet(PACKET_TYPES[epoch], self._cryptos[epoch])
                can_update = epoch == Epoch.ONE_RTT and self._handshake_complete
                if isinstance(frame, NewKeys) and can_update:
                    self._cryptos[epoch].update_key()
                # A PING first, because some frames run to the end of their packet.
                builder.start_frame(0x01, len(frame) * times + 1).push_bytes(frame * times)
            if frame[0] == 0x18:  # aioquic must know the ids that a NEW_CONNECTION_ID gives out
                for number in 9, 20, 255:
                    self._host_cids.append(QuicConnectionId(id_of(number), number, was_sent=True))
        self.unsent = []

    # aioquic would close on these answers to frames that it does not know it has sent.
    def _handle_retire_connection_id_frame(self, context, frame_type, buf):
        buf.pull_uint_var()

    def _handle_path_response_frame(self, context, frame_type, buf):
        buf.pull_bytes(8)

    def _write_handshake(self, builder, epoch, now):
        # A dialler has the Handshake keys before it has written its Finished.
        has_finished = self._handshake_complete or not self._is_client
        if epoch == Epoch.HANDSHAKE and self.place == "handshake" and has_finished:
            self.put_frames(builder, epoch)
        if epoch == Epoch.HANDSHAKE and self.place == "overtaking":
            self.put_frames(builder, Epoch.ONE_RTT)
            self.put_tls_now(builder)
        # A dialler's first Initial only draws a Retry.
        if epoch == Epoch.INITIAL and self.place == "initial":
            if self._peer_token or not self._is_client:
                if not any(isinstance(frame, Tls) for frame in self.unsent):
                    super()._write_handshake(builder, epoch, now)
                self.put_frames(builder, epoch)
        super()._write_handshake(builder, epoch, now)
        if epoch == Epoch.HANDSHAKE and self.place == "finished" and has_finished:
            self.put_frames(builder, epoch)
            super()._write_handshake(builder, epoch, now)

    def put_tls_now(self, builder):
        stream = self._crypto_streams[Epoch.ONE_RTT]
        if not stream.sender.buffer_is_empty:
            builder.start_packet(QuicPacketType.ONE_RTT, self._cryptos[Epoch.ONE_RTT])
            self._write_crypto_frame(builder, self._spaces[Epoch.ONE_RTT], stream)

    def _write_application(self, builder, network_path, now):
        if self.place == "early" or self.is_open:
            self.put_frames(builder, Epoch.ONE_RTT)
        super()._write_application(builder, network_path, now)

    def flush(self):
        for datagram, _ in self.datagrams_to_send(time.monotonic()):
            self.sock.send(datagram)

    def run_until(self, is_done, seconds):
        """False if the connection ends, or the time runs out, before that."""
        deadline = time.monotonic() + seconds
        while True:
            try:
                self.flush()
                now = time.monotonic()
                if is_done() or self._close_event or now > deadline:
                    return not self._close_event and now <= deadline
                wake = min(self.get_timer(), deadline)
                if select.select([self.sock], [], [], max(wake - now, 0))[0]:
                    self.receive_datagram(self.sock.recv(65536), self.address, time.monotonic())
                else:
                    self.handle_timer(time.monotonic())
            except ConnectionRefusedError:
                self.read_what_is_left()
                return False

    def read_what_is_left(self):
        """The system reports a closed port ahead of the datagrams that came before it closed."""
        while select.select([self.sock], [], [], 0)[0]:
            try:
                self.receive_datagram(self.sock.recv(65536), self.address, time.monotonic())
            except ConnectionRefusedError:
                pass

    def answers_ping(self, seconds):
        self._events.clear()
        self.send_ping(0)
        return self.run_until(lambda: PingAcknowledged(0) in self._events, seconds)

    def has_sent_all(self):
        tls = self._crypto_streams[Epoch.ONE_RTT].sender
        return self._handshake_confirmed and tls.buffer_is_empty

    def try_frames(self, seconds):
        """Sends the frames, and says how the other side took them within that time."""
        if self.place in ("open", "repeated"):
            if self.run_until(self.has_sent_all, PATIENCE):
                self.is_open = self.answers_ping(PATIENCE)
        self.run_until(lambda: not self.unsent, PATIENCE)
        if self.unsent:
            raise ConnectionError("the connection failed before the frames could be sent")
        if self.run_until(self.has_sent_all, seconds) and self.answers_ping(seconds):
            result = "open"
        elif self._state == QuicConnectionState.DRAINING:
            result = f"closed {self._close_event.error_code:#x}"
        else:
            result = "silent"
        self.close()
        self.run_until(lambda: True, 0)
        return result
