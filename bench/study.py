"""What the studies of `make bench-more` have in common."""

from collections.abc import Sequence
from dataclasses import dataclass

import inputs
from rig import Rig, Server
from table import Measure


@dataclass(frozen=True)
class Plan:
    rounds: int  # for the short studies; the long ones run once
    scale: float  # of times and sizes; the targets are meant for 1

    def seconds(self, full: float) -> int:
        return max(1, round(full * self.scale))

    def count(self, full: int) -> int:
        return max(1, round(full * self.scale))


@dataclass(frozen=True)
class Finding:
    work: str
    measure: Measure
    values: Sequence[float]


def load_command(
    rig: Rig, server: Server, seconds: float, *options: object, transport: str = "udp"
) -> list[object]:
    """A load test with --json on the common query file."""
    common = ["-d", inputs.query_file(rig.folder), "-l", seconds, "--json"]
    return [rig.dnstide, *server.target(transport), *common, *options, *rig.extra]
