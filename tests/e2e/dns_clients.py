"""Clients for testing `dnstide serve`, which share no code with dnstide."""

import base64
import socket
import ssl

import dns.message
import h2.config
import h2.connection
import h2.events

from loopback import family_of
from mock_streams import frame

PATIENCE = 20


def query(number=0, kind="A", **options):
    return dns.message.make_query(f"q{number}.example.test", kind, id=number, **options)


def trusting_context():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context


class Client:
    """`receive` gives the next answer's bytes, or None once the server has ended the connection."""

    def __init__(self, address, port, kind=socket.SOCK_STREAM, tls=None, **tls_options):
        self.socket = socket.socket(family_of(address), kind)
        self.socket.settimeout(PATIENCE)
        self.socket.connect((address, port))
        if kind == socket.SOCK_STREAM:
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls:
            self.socket = tls.wrap_socket(self.socket, **tls_options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def send_queries(self, numbers):
        self.send(*(query(number).to_wire() for number in numbers))

    def answer(self):
        return dns.message.from_wire(self.receive())

    def ask(self, message):
        self.send(message.to_wire())
        answer = self.answer()
        assert message.is_response(answer)
        return answer


class DatagramClient(Client):
    def __init__(self, address, port):
        super().__init__(address, port, socket.SOCK_DGRAM)

    def send(self, *wires):
        for wire in wires:
            self.socket.send(wire)

    def receive(self):
        return self.socket.recv(65535)


class StreamClient(Client):
    def send(self, *wires):
        self.socket.sendall(b"".join(map(frame, wires)))

    def _read(self, size):
        data = b""
        while len(data) < size and (more := self.socket.recv(size - len(data))):
            data += more
        return data

    def receive(self):
        length = self._read(2)
        return self._read(int.from_bytes(length, "big")) if length else None


class HttpClient(Client):
    def __init__(self, address, port, method, tls=None):
        if tls:
            tls.set_alpn_protocols(["h2"])
        super().__init__(address, port, tls=tls)
        self.method = method
        self.last_stream = None  # from the server's GOAWAY
        self.http = h2.connection.H2Connection(h2.config.H2Configuration(header_encoding="ascii"))
        self.http.initiate_connection()
        self._open = {}
        self._finished = []
        self._unread = b""

    def request(self, method, path, body=b"", media_type="application/dns-message"):
        stream = self.http.get_next_available_stream_id()
        fields = {":path": path, ":method": method, ":scheme": "https", ":authority": "localhost"}
        fields |= {"content-type": media_type} if body else {}
        self.http.send_headers(stream, list(fields.items()), end_stream=not body)
        if body:
            self.http.send_data(stream, body, end_stream=True)
        return stream

    def flush(self):
        if data := self.http.data_to_send():
            self.socket.sendall(data)

    def send(self, *wires):
        for wire in wires:
            if self.method == "GET":
                text = base64.urlsafe_b64encode(wire).decode().rstrip("=")
                self.request("GET", f"/dns-query?xdns=1&dns={text}&other=2")
            else:
                self.request("POST", "/dns-query?dns=AAAA", wire)
        self.flush()

    def _take(self, data):
        if data[3] == 7:  # h2 would take no more frames after a GOAWAY, though answers may follow
            self.last_stream = int.from_bytes(data[9:13], "big")
            return
        for event in self.http.receive_data(data):
            if isinstance(event, h2.events.ResponseReceived):
                self._open[event.stream_id] = dict(event.headers), bytearray()
            elif isinstance(event, h2.events.DataReceived):
                self._open[event.stream_id][1].extend(event.data)
                self.http.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            elif isinstance(event, h2.events.StreamEnded):
                self._finished.append(self._open.pop(event.stream_id))

    def response(self):
        """The next response's header fields and body, or None."""
        while not self._finished:
            end = 9 + int.from_bytes(self._unread[:3], "big")
            if len(self._unread) >= end:
                self._take(self._unread[:end])
                self._unread = self._unread[end:]
                continue
            self.flush()
            if not (data := self.socket.recv(65536)):
                return None
            self._unread += data
        return self._finished.pop(0)

    def receive(self):
        if not (response := self.response()):
            return None
        fields, body = response
        assert (fields[":status"], fields["content-type"]) == ("200", "application/dns-message")
        return bytes(body)


STREAMS = ["tcp", "dot", "doh-get", "doh-post", "h2c-get", "h2c-post"]
TRANSPORTS = ["udp", *STREAMS]


def connect(server, transport, address=None):
    address = address or server.address
    kind, _, method = transport.partition("-")
    tls = trusting_context() if kind in ("dot", "doh") else None
    if method:
        return HttpClient(address, server.doh_port, method.upper(), tls)
    if kind == "udp":
        return DatagramClient(address, server.port)
    return StreamClient(address, server.dot_port if tls else server.port, tls=tls)
