"""dnstide as a process: exit codes, signals, output that fails, and --at."""

import re
import signal
import subprocess

import pytest

import results
from mock_server import delayed, ignore
from program import PATIENT, Process, measure, query_lines, run, wait_until
from results import MS, SECOND

SIGNALS = [signal.SIGINT, signal.SIGTERM]


@pytest.fixture
def endless(queries):
    """The options of a test that outlasts the time limit unless something ends it."""
    return ("-d", queries, "-Q", 200, "-l", 1000, "-S", 0.1, *PATIENT)


def test_nothing_answered_is_no_measurement(mock, load):
    test = load(mock("udp", ignore).target, "-Q", 50, "-l", 0.6, "-t", 0.2, code=3)
    assert test.counts("queries", "timeouts") == (30, 30)  # silence is no reason to stop early
    assert "answer" in test.outcome.cause


@pytest.mark.parametrize(
    ("script", "options", "code", "named"),
    [
        (delayed(0), ("--rate", 100, "--fail-if", "p99>4s"), 0, ""),
        (delayed(0.02), ("--rate", 100, "--fail-if", "p50>10ms"), 2, "p50>10ms"),
        (delayed(0.02), ("--fail-if", "p50>10ms"), 2, "p50>10ms"),
        (delayed(0), ("--fail-if", "p99>4s"), 3, "--rate"),
        (delayed(0), ("--fail-if", "loss>1%"), 0, ""),
        (ignore, ("-t", 0.1, "--fail-if", "SERVFAIL>1%"), 2, "SERVFAIL>1%"),
    ],
)
def test_exit_code_of_a_gated_test(mock, script, options, code, named):
    server = mock("udp", script)
    outcome = run(*server.target, *PATIENT, *options, input=query_lines(10), code=code)
    assert named in outcome.cause


@pytest.mark.parametrize(
    ("options", "code"),
    [(("-Q",), 0), (("--rate",), 3), (("--fail-if", "p50>1us", "-Q"), 3)],
)
def test_fault_of_the_generator_comes_before_a_gate(mock, queries, options, code):
    def script(query):
        query.reply()
        if query.index == 5:
            process.signal(signal.SIGSTOP)
            server.later(0.3, process.signal, signal.SIGCONT)

    server = mock("udp", script)
    with Process(*server.target, "-d", queries, "-l", 0.8, *options, 100, "--json") as process:
        assert process.finish_test(code).total["missed_by"]["generator"] > 0


@pytest.mark.parametrize("number", SIGNALS)
@pytest.mark.parametrize("transport", ["udp", "dot"])
def test_signal_ends_a_test_with_full_output(mock, endless, tmp_path, number, transport):
    server = mock(transport, lambda query: query.index < 30 and query.reply())
    path = tmp_path / "run.jsonl"
    with Process(*server.target, *endless, "-t", 100, "-o", path) as process:
        wait_until(lambda: len(server.queries) > 60, "queries that stay unanswered")
        process.signal(number)
        text = process.finish().stdout
    (test,) = results.read(path)
    assert test.counts("responses", "timeouts", "connection_lost") == (30, 0, 0)
    assert test.total["interrupted"] > 30
    assert test.total["percentiles"]["p99"] <= test.total["response_latency"]["max"]
    assert re.search(r"Queries completed: +30 ", text)


def test_interrupted_gated_test_is_no_measurement(mock, endless):
    with Process(*mock().target, *endless, "--json", "--fail-if", "loss>50%") as process:
        process.wait_for("stats_periodic")
        process.signal(signal.SIGINT)
        assert "interrupted" in process.finish(3).cause


def test_intervals_survive_sigkill(mock, endless, tmp_path):
    path = tmp_path / "run.jsonl"
    with Process(*mock().target, *endless, "-O", "verbose-interval-stats", "-o", path) as process:
        process.wait_for("Interval Statistics:", 4)
        process.signal(signal.SIGKILL)
        printed = process.finish(-signal.SIGKILL).stdout.count("Interval Statistics:")
    (test,) = results.parse(path.read_text().rpartition("\n")[0], complete=False)
    assert len(test.intervals) >= printed - 1
    assert {each["responses"] for each in test.intervals} == {20}


@pytest.mark.parametrize("options", [(), ("--json",)])
def test_closed_pipe_stops_the_test(mock, endless, tmp_path, options):
    path = tmp_path / "run.jsonl"
    options = options or ("-o", path)
    server = mock()
    with Process(*server.target, *endless, *options, stdout=subprocess.PIPE) as process:
        wait_until(lambda: len(server.queries) > 20, "the first queries")
        process.popen.stdout.close()
        assert "standard output" in process.finish(1).cause
    if "-o" in options:
        assert results.read(path)[0].total["queries"] == len(server.queries)


def test_full_disk_stops_the_test(mock, endless):
    outcome = run(*mock().target, *endless, "-o", "/dev/full", code=1)
    assert "/dev/full" in outcome.cause and "No space left" in outcome.cause
    with open("/dev/full", "wb") as full:
        assert "No space left" in run(*mock().target, *endless, stdout=full, code=1).cause


def test_file_that_fills_up_during_the_test(mock, endless, tmp_path):
    path = tmp_path / "run.jsonl"
    limit = ("prlimit", "--fsize=8000")
    assert str(path) in run(*mock().target, *endless, "-o", path, prefix=limit, code=1).cause


def test_slow_reader_changes_no_measurement(mock, tmp_path):
    """Nobody reads standard output until the last query has arrived."""
    server = mock("tcp")
    path = tmp_path / "run.jsonl"
    options = ("-v", "-n", 20, "-t", 2, "-o", path)
    lines = query_lines(1000, ".".join(["x" * 60] * 3))
    with Process(*server.target, *options, input=lines, stdout=subprocess.PIPE) as process:
        wait_until(lambda: len(server.queries) == 20_000, "all queries", timeout=60)
        text = process.popen.communicate(timeout=60)[0].decode()
        process.finish()
    (test,) = results.read(path)
    assert test.counts("queries", "responses") == (20_000, 20_000)
    shown = len(re.findall(r"^> NOERROR ", text, re.M))
    dropped = sum(each["count"] for each in test.events if "lines" in each["msg"])
    assert shown + dropped == 20_000


def test_at_runs_commands_on_time_and_records_them(mock, load, tmp_path):
    commands = [f"echo noise; echo more >&2; echo a:b > {tmp_path}/ran", "sleep 0.3; exit 7"]
    options = ("--at", f"300ms:{commands[1]}", "--at", f"0.1:{commands[0]}", "--warmup", 0.2)
    test = load(mock().target, "--rate", 200, "-l", 1.5, *options)
    assert test.counts("queries", "responses") == (300, 300)
    assert (tmp_path / "ran").read_text() == "a:b\n"
    first, second = sorted(test.events_of("command"), key=lambda event: event["time"])
    assert [first["msg"], second["msg"]] == commands
    assert (first["exit_status"], second["exit_status"]) == (0, 7)
    assert first["time"] - test.total["since"] >= 99 * MS
    assert second["time"] - test.total["since"] >= 299 * MS
    assert second["end"] - second["time"] >= 300 * MS


def test_at_command_that_outlives_the_test_holds_nothing_up(mock, load, tmp_path):
    command = f"while test -d {tmp_path}/hold; do sleep 0.1; done"
    (tmp_path / "hold").mkdir()
    try:
        test = load(mock().target, "--rate", 200, "-l", 0.5, "-t", 1, "--at", f"0.1:{command}")
    finally:
        (tmp_path / "hold").rmdir()
    assert test.total["responses"] == 100
    assert test.total["run_time"] < 1.5 * SECOND
    (event,) = test.events_of("command")
    assert "exit_status" not in event


def test_at_command_after_the_end_is_not_run_and_not_forgotten(mock, tmp_path):
    test = measure(*mock().target, "--at", f"100:touch {tmp_path}/ran", input=query_lines(1))
    assert test.warnings_with("--at", "touch") and not (tmp_path / "ran").exists()


def test_at_command_inherits_no_socket_and_no_input(mock, tmp_path):
    command = f"ls -l /proc/self/fd/ > {tmp_path}/descriptors; cat > {tmp_path}/input"
    options = ("-Q", 100, *PATIENT, "--at", f"0:{command}")
    assert measure(*mock("tcp").target, *options, input=query_lines(100)).total["responses"] == 100
    assert "socket" not in (tmp_path / "descriptors").read_text()
    assert (tmp_path / "input").read_text() == ""
