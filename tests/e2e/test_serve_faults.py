"""The faults of `dnstide serve`. Times have only lower bounds, which no busy machine breaks."""

import socket
import time

import dns.flags
import dns.message
import dns.rcode
import pytest

from dns_clients import STREAMS, TRANSPORTS, connect, query


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_delay(servers, transport):
    with connect(servers.serve("--delay", "100ms", doh=True), transport) as client:
        started = time.monotonic()
        client.send_queries(range(20))
        first = client.answer()
        assert time.monotonic() - started >= 0.1
        assert {first.id} | {client.answer().id for _ in range(19)} == set(range(20))


def test_delayed_answers_outlive_a_half_close(servers):
    with connect(servers.serve("--delay", "50ms"), "tcp") as client:
        client.send_queries(range(3))
        client.socket.shutdown(socket.SHUT_WR)
        assert [client.answer().id for _ in range(3)] == [0, 1, 2]
        assert client.receive() is None


def test_a_reset_stream_is_not_answered(servers):
    with connect(servers.serve("--delay", "50ms", doh=True), "h2c-post") as client:
        for _ in range(1500):  # more than nghttp2 puts up with by default
            client.http.reset_stream(client.request("POST", "/", query(1).to_wire()))
        assert client.ask(query(2)).id == 2
        assert client.last_stream is None


def test_a_seed_repeats_the_drops(servers):
    def answered(seed):
        with connect(servers.serve("--drop", "30%", "--seed", seed), "tcp") as client:
            client.send_queries(range(500))
            client.socket.shutdown(socket.SHUT_WR)
            return [wire[:2] for wire in iter(client.receive, None)]

    first = answered(1)
    assert 300 < len(first) < 400
    assert first == answered(1) != answered(2)


@pytest.mark.parametrize("name", ["NXDOMAIN", "badcookie"])
@pytest.mark.parametrize("edns", [False, True])
def test_rcode(servers, name, edns):
    with connect(servers.serve("--rcode", name), "udp") as client:
        answer = client.ask(query(use_edns=edns))
    assert (answer.rcode(), answer.answer) == (dns.rcode.from_text(name), [])


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_answer_size(servers, transport):
    size = 8000 if transport == "udp" else 65535
    with connect(servers.serve("--answer-size", size, doh=True), transport) as client:
        client.send_queries(range(5))
        for wire in (client.receive() for _ in range(5)):
            assert len(wire) == size and dns.message.from_wire(wire).answer


def test_what_no_datagram_can_hold_is_truncated(servers):
    with connect(servers.serve("--answer-size", 65535), "udp") as client:
        assert client.ask(query()).flags & dns.flags.TC


@pytest.mark.parametrize("transport", ["tcp", "dot"])
@pytest.mark.parametrize("delay", ["0", "1ms"])
def test_a_client_that_does_not_read_holds_up_nobody_and_loses_nothing(servers, transport, delay):
    server = servers.serve("--answer-size", 60000, "--delay", delay)
    with connect(server, transport) as slow, connect(server, transport) as other:
        slow.send_queries(range(400))
        for number in range(5):
            other.ask(query(number))
        for number in range(400):
            wire = slow.receive()
            assert (int.from_bytes(wire[:2], "big"), len(wire)) == (number, 60000)


@pytest.mark.parametrize("transport", STREAMS)
@pytest.mark.parametrize("delay", ["0", "10ms"])
def test_close_after(servers, transport, delay):
    server = servers.serve("--close-after", 3, "--delay", delay, doh=True)
    for _ in range(2):
        with connect(server, transport) as client:
            client.send_queries(range(10))
            answers = [dns.message.from_wire(wire).id for wire in iter(client.receive, None)]
            assert sorted(answers) == [0, 1, 2]
            assert getattr(client, "last_stream", 5) == 5


@pytest.mark.parametrize("transport", ["udp", "tcp", "dot", "doh-get"])
def test_a_stall_ends_with_every_answer(servers, transport):
    with connect(servers.serve("--stall", "0:300ms", doh=True), transport) as client:
        started = time.monotonic()
        client.send_queries(range(100))
        first = client.answer()
        assert time.monotonic() - started >= 0.3
        assert {first.id} | {client.answer().id for _ in range(99)} == set(range(100))


@pytest.mark.parametrize("transport", ["udp", "tcp"])
def test_a_stall_of_some_clients_spares_the_rest(servers, transport):
    server = servers.serve("--stall", "0:1h:25%")
    clients = [connect(server, transport) for _ in range(8)]
    for number, client in enumerate(clients):
        client.send_queries([number])
        if number % 4:
            assert client.answer().id == number
        else:
            client.socket.settimeout(0.3)
            with pytest.raises(TimeoutError):
                client.receive()
    for client in clients:
        client.socket.close()
