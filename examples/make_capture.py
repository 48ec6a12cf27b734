#!/usr/bin/python3
"""Writes a pcap of clients' queries to standard output, for the names on standard input.

Queries arrive at random. The Nth name is asked, and the Nth client asks, 1/N as often as the first.
"""

import argparse
import ipaddress
import itertools
import random
import struct
import sys

LINK_RAW_IP = 101
FIRST_CLIENT = ipaddress.IPv4Address("10.0.0.1")
RESOLVER = ipaddress.IPv4Address("192.0.2.53")


def zipf(count: int) -> list[float]:
    return list(itertools.accumulate(1 / rank for rank in range(1, count + 1)))


def packet(client: int, name: str, query_id: int) -> bytes:
    """A recursive query for an A record, in UDP and IPv4, without checksums."""
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    dns = struct.pack("!6H", query_id, 0x0100, 1, 0, 0, 0) + labels + struct.pack("!BHH", 0, 1, 1)
    udp = struct.pack("!4H", 50000, 53, 8 + len(dns), 0) + dns
    header = struct.pack("!BBHIBBH", 0x45, 0, 20 + len(udp), 0, 64, 17, 0)
    return header + (FIRST_CLIENT + client).packed + RESOLVER.packed + udp


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, required=True)
    parser.add_argument("--rate", type=int, required=True, help="queries a second")
    parser.add_argument("--seconds", type=int, required=True)
    args = parser.parse_args()

    chance = random.Random(1)
    names = sys.stdin.read().split()
    chance.shuffle(names)
    count = args.rate * args.seconds
    times_us = sorted(chance.randrange(args.seconds * 10**6) for _ in range(count))
    clients = chance.choices(range(args.clients), cum_weights=zipf(args.clients), k=count)
    asked = chance.choices(names, cum_weights=zipf(len(names)), k=count)

    out = sys.stdout.buffer
    out.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, LINK_RAW_IP))
    for time_us, client, name in zip(times_us, clients, asked, strict=True):
        data = packet(client, name, chance.getrandbits(16))
        out.write(struct.pack("<4I", *divmod(time_us, 10**6), len(data), len(data)) + data)


if __name__ == "__main__":
    main()
