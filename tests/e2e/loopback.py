"""Free ports and throw-away certificates."""

import itertools
import random
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

# Below the kernel's range for clients, so that no client socket can take a port that was free.
_FIRST_PORT, _PORT_COUNT = 12000, 18000
_offsets = itertools.count(random.SystemRandom().randrange(_PORT_COUNT))


def family_of(address):
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def _is_free(address, port):
    for kind in (socket.SOCK_DGRAM, socket.SOCK_STREAM):
        with socket.socket(family_of(address), kind) as probe:
            try:
                probe.bind((address, port))
            except OSError:
                return False
    return True


def free_port(count=1, address="127.0.0.1"):
    """The first of `count` neighbouring ports that are free for both UDP and TCP."""
    for _ in range(1000):
        ports = [_FIRST_PORT + next(_offsets) % _PORT_COUNT for _ in range(count)]
        if ports == sorted(ports) and all(_is_free(address, port) for port in ports):
            return ports[0]
    raise AssertionError(f"no free port on {address}")


def has_ipv6():
    try:
        with socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as probe:
            probe.bind(("::1", 0))
    except OSError:
        return False
    return True


@dataclass(frozen=True)
class Certificate:
    """Self-signed, so `path` is its own authority. Valid for `name`, localhost and loopback."""

    path: Path
    key: Path
    name: str


def make_certificate(folder, name="dns.example.test"):
    certificate = Certificate(Path(folder) / f"{name}.pem", Path(folder) / f"{name}.key", name)
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split()
    command += ["-subj", f"/CN={name}", "-out", certificate.path, "-keyout", certificate.key]
    command += ["-addext", f"subjectAltName=DNS:{name},DNS:localhost,IP:127.0.0.1,IP:::1"]
    subprocess.run(command, check=True, capture_output=True)
    return certificate
