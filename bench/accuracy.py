"""dnstide's figures against independent ones: a packet capture, and the kernel's CPU total."""

import contextlib
import statistics
import struct
import sys
import time
from collections.abc import Iterator

import inputs
import records
from rig import BenchError, Job, Rig, find_number, tool
from study import Finding, Plan, load_command
from table import Measure

PCAP_HEADER_BYTES = 24
UDP_AT = 14 + 20  # after Ethernet and IPv4


def capture_latencies(capture: bytes, server_port: int) -> list[int]:
    """In nanoseconds, from each query to the answer with its port and ID."""
    asked: dict[tuple[int, int], int] = {}
    latencies = []
    at = PCAP_HEADER_BYTES
    while at < len(capture):
        seconds, nanoseconds, size, _ = inputs.PCAP_RECORD.unpack_from(capture, at)
        at += inputs.PCAP_RECORD.size
        source, destination, identifier = struct.unpack_from("!HH4xH", capture, at + UDP_AT)
        at += size
        now = seconds * 10**9 + nanoseconds
        if destination == server_port:
            asked[source, identifier] = now
        elif (destination, identifier) in asked:
            latencies.append(now - asked.pop((destination, identifier)))
    return latencies


def medians(rig: Rig, rate: int, delay: str, seconds: float, busy: bool) -> tuple[float, float]:
    """Of one run, in nanoseconds: dnstide's and the capture's."""
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(rig.serve("--offload", "off", "--delay", delay))
        port = server.ports["udp"]
        options = "-i lo -n -s 64 -B 65536 --time-stamp-precision nano -w -".split()
        tcpdump = stack.enter_context(
            Job(rig.server_core, [tool("tcpdump"), *options, f"udp port {port}"])
        )
        tcpdump.wait_for("listening on")
        if busy:
            spin = f"import time\nwhile time.process_time() < {seconds + 10}: pass"
            stack.enter_context(Job(rig.generator_core, [sys.executable, "-c", spin]))
        usage, _ = rig.run(load_command(rig, server, seconds, "--rate", rate), seconds)
        time.sleep(1.2)  # the kernel hands tcpdump its last packets after a second
        dropped = find_number(r"(\d+) packets? dropped by kernel", tcpdump.stop().stderr)
        latencies = capture_latencies(tcpdump.stdout, port)
    total = records.total(usage.stdout)
    if dropped or not latencies or len(latencies) < 0.99 * total["responses"]:
        raise BenchError(f"tcpdump saw {len(latencies)} of {total['responses']} answers")
    return total["percentiles"]["p50"], statistics.median(latencies)


def against_capture(rig: Rig, plan: Plan) -> Iterator[Finding]:
    cases = [
        ("20 ms delay, 10,000 a second", 10_000, "20ms", False),
        ("20 ms delay, 10,000 a second, a busy process on the core", 10_000, "20ms", True),
        ("No delay, 10,000 a second", 10_000, "0", False),
        ("No delay, 100,000 a second", 100_000, "0", False),
    ]
    for work, rate, delay, busy in cases:
        pairs = [medians(rig, rate, delay, plan.seconds(3), busy) for _ in range(plan.rounds)]
        yield Finding(work, Measure("dnstide's median", " us"), [a / 1000 for a, _ in pairs])
        yield Finding(work, Measure("the capture's median", " us"), [b / 1000 for _, b in pairs])
        if delay == "0":
            gaps = [abs(a - b) / 1000 for a, b in pairs]
            yield Finding(work, Measure("difference", " us", at_most=15), gaps)
        else:
            gaps = [100 * abs(a - b) / b for a, b in pairs]
            yield Finding(work, Measure("difference", "%", at_most=2), gaps)


def watched_cpu(rig: Rig, plan: Plan) -> Iterator[Finding]:
    def error() -> float:
        seconds = plan.seconds(5)
        with rig.serve() as server:
            # A closed loop, so that the server has no backlog to work off after the last sample.
            options = ["-Q", "50k", "-q", 500, "--watch", server.job.pid]
            usage, _ = rig.run(load_command(rig, server, seconds, *options), seconds)
            kernel = server.job.stop().cpu_seconds
        watched: float = records.total(usage.stdout)["resources"]["cpu_time"] / 1e9
        return 100 * abs(watched - kernel) / kernel

    measure = Measure("difference from the kernel's CPU total", "%", at_most=5)
    yield Finding("`--watch` at 50,000 a second", measure, [error() for _ in range(plan.rounds)])
