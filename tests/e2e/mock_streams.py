"""The mock's connections: length-prefixed DNS over TCP or TLS, and DNS over HTTP/2."""

import asyncio
import base64
import socket
import struct
import urllib.parse

import h2.config
import h2.connection
import h2.events
import h2.exceptions
import h2.settings


def frame(wire):
    return struct.pack("!H", len(wire)) + wire


class StreamConnection(asyncio.Protocol):
    def __init__(self, mock):
        self.mock = mock
        self.queries = []
        self.closed = False
        self._unread = bytearray()

    def connection_made(self, transport):
        self.transport = transport
        self.index = len(self.mock.connections)
        self.peer = transport.get_extra_info("peername")
        self.client_certificate = transport.get_extra_info("peercert")
        tls = transport.get_extra_info("ssl_object")
        self.resumed = bool(tls and tls.session_reused)
        self.alpn = tls and tls.selected_alpn_protocol()
        self.mock.connections.append(self)
        if self.mock.on_connect:
            self.mock.on_connect(self)

    def connection_lost(self, _):
        self.closed = True

    def data_received(self, data):
        self._unread += data
        while len(self._unread) >= 2 and not self.closed:
            end = 2 + int.from_bytes(self._unread[:2], "big")
            if len(self._unread) < end:
                break
            wire = bytes(self._unread[2:end])
            del self._unread[:end]
            self.mock.receive(wire, self.peer, connection=self)

    def send_reply(self, _query, wire, _status):
        self.write(frame(wire))

    def write(self, data):
        """Sends bytes as they are."""
        if not self.closed and not self.transport.is_closing():
            self.transport.write(data)

    def stop_reading(self):
        if self.transport.get_extra_info("ssl_object"):
            self.transport.pause_reading()
        else:
            # asyncio starts to read a plain socket after connection_made, paused or not.
            asyncio.get_running_loop().call_soon(self.transport.pause_reading)

    def close(self):
        """Ends in good order, after what was written. Later queries are not recorded."""
        self.closed = True
        self.transport.close()

    def reset(self):
        if not self.closed:
            self.closed = True
            linger = struct.pack("ii", 1, 0)
            sock = self.transport.get_extra_info("socket")
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            self.transport.abort()


class Http2Connection(StreamConnection):
    """Replies made while reading leave in one write. `violations` holds the client's errors."""

    def __init__(self, mock):
        super().__init__(mock)
        self.http = h2.connection.H2Connection(
            h2.config.H2Configuration(client_side=False, header_encoding="latin-1")
        )
        self.http.local_settings = h2.settings.Settings(
            client=False,
            initial_values={h2.settings.SettingCodes.MAX_CONCURRENT_STREAMS: mock.max_streams},
        )
        self.violations = []
        self.most_open_streams = 0
        self._requests = {}
        self._bodies = {}  # what flow control still holds back
        self._last_stream = None
        self._reading = False

    def connection_made(self, transport):
        self.http.initiate_connection()
        super().connection_made(transport)
        self._flush()

    def data_received(self, data):
        try:
            events = self.http.receive_data(data)
        except h2.exceptions.ProtocolError as error:
            self.violations.append(repr(error))
            self._flush()
            self.close()
            return
        self.most_open_streams = max(self.most_open_streams, self.http.open_inbound_streams)
        self._reading = True
        for event in events:
            self._handle(event)
        self._reading = False
        self._flush()

    def _handle(self, event):
        if isinstance(event, h2.events.RequestReceived):
            self._requests[event.stream_id] = (dict(event.headers), bytearray())
        elif isinstance(event, h2.events.DataReceived):
            self._requests[event.stream_id][1].extend(event.data)
            self.http.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
        elif isinstance(event, h2.events.StreamEnded):
            self._take_request(event.stream_id, *self._requests.pop(event.stream_id))

    def _take_request(self, stream, headers, body):
        if self.closed or (self._last_stream and stream > self._last_stream):
            return
        if headers[":method"] == "GET":
            (text,) = urllib.parse.parse_qs(urllib.parse.urlsplit(headers[":path"]).query)["dns"]
            body = base64.urlsafe_b64decode(text + "=" * (-len(text) % 4))
        self.mock.receive(bytes(body), self.peer, connection=self, stream=stream, headers=headers)

    def send_reply(self, query, wire, status):
        headers = [(":status", str(status)), ("content-type", "application/dns-message")]
        try:
            self.http.send_headers(query.stream, [*headers, ("content-length", str(len(wire)))])
        except h2.exceptions.ProtocolError:
            return  # the client gave the stream or the connection up
        self._bodies[query.stream] = wire
        self._flush()

    def reset_stream(self, query, error_code=2):
        self.http.reset_stream(query.stream, error_code)
        self._flush()

    def go_away(self, query):
        """Announces that no stream after that of `query` will be served, and serves none."""
        # h2 would refuse to finish the earlier streams after its own GOAWAY.
        self._last_stream = query.stream
        self.write(self.http.data_to_send())
        self.write(struct.pack("!BHBBIII", 0, 8, 7, 0, 0, query.stream, 0))

    def _flush(self):
        if self._reading:
            return
        for stream in list(self._bodies):
            try:
                self._send_body(stream)
            except h2.exceptions.ProtocolError:
                del self._bodies[stream]
        self.write(self.http.data_to_send())

    def _send_body(self, stream):
        while stream in self._bodies:
            body = self._bodies[stream]
            room = self.http.local_flow_control_window(stream)
            room = min(room, self.http.max_outbound_frame_size)
            if body and room <= 0:
                return
            self.http.send_data(stream, body[:room], end_stream=len(body) <= room)
            self._bodies[stream] = body[room:]
            if len(body) <= room:
                del self._bodies[stream]
