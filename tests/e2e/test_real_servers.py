"""Load on Debian's DNS servers."""

import pytest

from program import measure, query_lines
from results import lost
from servers import nsd_counters

ENCRYPTED = [("dot", ()), ("doh", ("-O", "doh-method=GET")), ("doh", ("-O", "doh-method=POST"))]


@pytest.mark.parametrize(("transport", "counter"), [("udp", "udp"), ("tcp", "tcp"), ("dot", "tls")])
def test_nsd_counts_the_same_queries(servers, load, transport, counter):
    nsd = servers.nsd()
    nsd_counters(nsd)
    test = load(nsd.target(transport), "-l", 0.5, "-c", 8, "-T", 2, "-t", 20)
    counters = nsd_counters(nsd)
    assert counters["num.queries"] == counters[f"num.{counter}"] == test.total["queries"] >= 100
    assert test.total["response_rcodes"] == {"NOERROR": counters["num.rcode.NOERROR"]}


def test_nsd_answers_a_burst_over_dot(servers):
    """NSD takes one query from a TLS record, and leaves the others until more bytes arrive."""
    test = measure(*servers.nsd().target("dot"), input=query_lines(100))
    assert test.counts("responses", "timeouts") == (100, 0)


@pytest.mark.parametrize("name", ["dnsdist", "unbound"])
def test_nothing_is_lost_over_dot_and_doh(servers, load, certificate, name):
    server = getattr(servers, name)()
    for transport, options in ENCRYPTED:
        pace = ("--rate", 2000, "-l", 1, "-c", 4, "-t", 20, "--tls-ca", certificate.path)
        test = load(server.target(transport), *pace, *options)
        assert test.total["response_rcodes"] == {"NOERROR": 2000}
        assert (lost(test.total), test.total["unexpected"]) == (0, 0)


@pytest.mark.parametrize(
    ("name", "transports"), [("knot", ["udp", "tcp"]), ("bind", ["udp", "tcp", "dot", "doh"])]
)
def test_every_query_is_answered(servers, load, name, transports):
    server = getattr(servers, name)()
    for transport in transports:
        test = load(server.target(transport), "-D", "-c", 4, "-q", 40, "-t", 20)
        assert test.total["response_rcodes"] == {"NOERROR": 1000}
