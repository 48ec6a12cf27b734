"""A scriptable DNS server that shares no code with dnstide, and records what arrives.

A test gives it a function that is called with each Query, on the mock's own thread:

    def drop_every_tenth(query):
        if query.index % 10:
            query.reply()
"""

import asyncio
import contextlib
import functools
import socket
import ssl
import struct
import threading
import time
from dataclasses import dataclass

import dns.message

from loopback import family_of, free_port
from mock_streams import Http2Connection, StreamConnection

_SO_RCVBUFFORCE, _SO_TIMESTAMPNS = 33, 35
_TIMESPEC = struct.Struct("ll")


@dataclass(eq=False)
class Query:
    mock: "Mock"
    index: int  # in order of arrival, from 0
    wire: bytes
    peer: tuple  # address and port
    time: float  # wall clock; for UDP, the kernel's
    connection: StreamConnection | None = None
    stream: int | None = None  # DoH
    headers: dict | None = None  # DoH

    @functools.cached_property
    def message(self):
        """As dnspython reads it."""
        return dns.message.from_wire(self.wire)

    @property
    def name(self):
        return self.message.question[0].name.to_text(omit_final_dot=True)

    @property
    def elapsed(self):
        """Seconds since the mock's first query."""
        return self.time - self.mock.queries[0].time

    def answer(self, rcode=0, truncated=False, size=None):
        """A well-formed answer, with a NULL record if that is needed to fill `size` bytes."""
        end = 12
        while self.wire[end]:
            end += self.wire[end] + 1
        question = self.wire[12 : end + 5]
        opt = struct.pack("!BHHIH", 0, 41, 1232, rcode >> 4 << 24, 0) if rcode > 15 else b""
        record = b""
        if size:
            filler = size - 12 - len(question) - 12 - len(opt)
            record = struct.pack("!HHHIH", 0xC00C, 10, 1, 0, filler) + bytes(filler)
        flags = 0x8000 | (self.wire[2] & 0x79) << 8 | truncated << 9 | rcode & 15
        counts = struct.pack("!5H", flags, 1, bool(record), 0, bool(opt))
        return self.wire[:2] + counts + question + record + opt

    def reply(self, wire=None, delay=0, status=200):
        """Sends `wire`, or a plain answer, after `delay` seconds. `status` is for DoH."""
        wire = self.answer() if wire is None else wire
        if delay > 0:
            self.mock.later(delay, self.reply, wire, 0, status)
        elif self.connection:
            self.connection.send_reply(self, wire, status)
        else:
            self.mock.socket.sendto(wire, self.peer)


def ignore(_query):
    """The script of a server that never answers."""


def delayed(seconds):
    return lambda query: query.reply(delay=seconds)


def stalled(start, seconds, affects=lambda query: True):
    """The script of a server that holds its answers for a while, `start` after the first query."""

    def script(query):
        held = query.elapsed >= start and affects(query)
        query.reply(delay=start + seconds - query.elapsed if held else 0)

    return script


class Mock:
    """Listens at once. `transport` is udp, tcp, dot or doh; doh without a certificate is h2c.

    `on_connect` is called with each new connection, after any TLS handshake. With `client_ca`,
    clients need a certificate. `max_streams` is the limit that DoH announces and enforces.
    """

    def __init__(
        self,
        transport="udp",
        on_query=Query.reply,
        *,
        on_connect=None,
        address="127.0.0.1",
        port=None,
        certificate=None,
        client_ca=None,
        max_streams=1000,
    ):
        self.transport, self.address = transport, address
        self.port = port or free_port(address=address)
        self.on_query, self.on_connect, self.max_streams = on_query, on_connect, max_streams
        self.queries, self.connections, self.server_names = [], [], []
        self.socket = self._listener = None
        self._errors = []
        secure = certificate and transport in ("dot", "doh")
        self._tls = self._tls_context(certificate, client_ca) if secure else None
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(self._note_error)
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.listen()

    @property
    def target(self):
        """The options that aim dnstide at this mock."""
        options = ["-s", self.address, "-p", str(self.port), "-m", self.transport]
        if self.transport == "doh":
            scheme = "https" if self._tls else "http"
            options += ["-O", f"doh-uri={scheme}://localhost:{self.port}/dns-query"]
        return options

    @property
    def names(self):
        return [query.name for query in self.queries]

    @property
    def source_ports(self):
        return {query.peer[1] for query in self.queries}

    def later(self, seconds, function, *args):
        """Calls `function` on the mock's thread. For use in `on_query` and `on_connect`."""
        self._loop.call_later(seconds, function, *args)

    def receive(self, wire, peer, arrival=None, **stream):
        query = Query(self, len(self.queries), wire, peer[:2], arrival or time.time(), **stream)
        self.queries.append(query)
        if query.connection:
            query.connection.queries.append(query)
        self.on_query(query)

    def listen(self):
        """Opens the port, again after `shut`."""
        asyncio.run_coroutine_threadsafe(self._listen(), self._loop).result()

    def shut(self):
        """Closes the port and every connection, as a server that has died."""
        asyncio.run_coroutine_threadsafe(self._shut(), self._loop).result()

    def stop(self):
        """Ends the thread, and raises what the script raised."""
        self.shut()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        if self._errors:
            raise self._errors[0]

    def _note_error(self, _, context):
        error = context.get("exception")
        if error and not isinstance(error, OSError):
            self._errors.append(error)

    def _tls_context(self, certificate, client_ca):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate.path, certificate.key)
        context.set_alpn_protocols(["h2" if self.transport == "doh" else "dot"])
        context.sni_callback = lambda _, name, __: self.server_names.append(name)
        if client_ca:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(client_ca)
        return context

    async def _listen(self):
        if self.transport != "udp":
            kind = Http2Connection if self.transport == "doh" else StreamConnection
            self._listener = await self._loop.create_server(
                lambda: kind(self), self.address, self.port, ssl=self._tls, backlog=4096
            )
            return
        self.socket = socket.socket(family_of(self.address), socket.SOCK_DGRAM)
        self.socket.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 26)
        with contextlib.suppress(PermissionError):
            self.socket.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, 1 << 26)
        self.socket.bind((self.address, self.port))
        self._loop.add_reader(self.socket, self._read_datagrams)

    def _read_datagrams(self, most=64):
        with contextlib.suppress(BlockingIOError):
            for _ in range(most):
                wire, control, _, peer = self.socket.recvmsg(65535, 64, socket.MSG_DONTWAIT)
                seconds, nanoseconds = _TIMESPEC.unpack(control[0][2])
                self.receive(wire, peer, seconds + nanoseconds / 1e9)

    async def _shut(self):
        if self.socket and self.socket.fileno() >= 0:
            self._loop.remove_reader(self.socket)
            self.socket.close()
        if self._listener:
            self._listener.close()
        for connection in self.connections:
            connection.transport.abort()
        await asyncio.sleep(0.01)
