"""A real loss of a TCP segment, made by nftables in a network namespace."""

import subprocess

import pytest

from program import PATIENT, measure
from servers import find_tool

DROP_LONG_ANSWERS = """
add table ip t
add chain ip t c { type filter hook input priority 0; }
add rule ip t c meta length > 320 drop
"""


def test_an_answer_behind_a_lost_segment_is_as_slow_as_its_retransmission(tmp_path):
    nft, ip = find_tool("nft"), find_tool("ip")
    (tmp_path / "rules").write_text(DROP_LONG_ANSWERS)
    setup = f'{ip} link set lo up && {nft} -f {tmp_path}/rules && exec "$@"'
    namespace = ("unshare", "--map-root-user", "--net", "sh", "-c", setup, "sh")
    if subprocess.run([*namespace, "true"], capture_output=True).returncode:
        pytest.skip("needs a network namespace with nftables")

    # With IP and TCP, the first query is 312 bytes and its answer 328.
    queries = ".".join(["x" * 59] * 4) + " A\n" + "short.example.test A\n"
    options = ("-m", "tcp", "-d", "-", "--rate", 20, "-n", 1, "-l", 2, *PATIENT)
    lift = f"0:sleep 0.5; {nft} flush ruleset"
    test = measure("--self-test", *options, "--at", lift, input=queries, prefix=namespace)
    assert test.total["responses"] == 2
    assert test.total["response_latency"]["min"] > 100_000_000
