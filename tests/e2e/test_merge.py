"""`merge`, on real results whose times and headers the tests then set."""

import copy
import json
import os
import statistics
from collections import Counter

import pytest

import results
from program import PATIENT, run
from results import MS, SECOND

START = 1_700_000_000 * SECOND
STEP = 100 * MS


def records_of(text):
    return [json.loads(line) for line in text.splitlines()]


def moved(records, start, **header):
    """A copy of a run that begins at `start`, with these fields in its header."""
    records = copy.deepcopy(records)
    shift = start - records[-1]["since"]
    records[0] |= header
    for record in records:
        record |= {key: record[key] + shift for key in ("since", "until", "time") if key in record}
        record["runid"] = records[0]["runid"]
    return records


@pytest.fixture(scope="module")
def recorded(queries):
    """Three shards of four intervals. Each met a server of its own kind."""
    faults = [(), ("--delay", "5ms", "--rcode", "NXDOMAIN"), ("--drop", "30%", "--at", "0:true")]
    common = (
        "--self-test",
        "-d",
        queries,
        "--rate",
        1000,
        "-l",
        "350ms",
        "-S",
        "100ms",
        "-t",
        "500ms",
    )
    runs = [
        run(*common, *PATIENT, "--json", "--shard", f"{index}/3", *extra)
        for index, extra in enumerate(faults)
    ]
    return [records_of(outcome.stdout) for outcome in runs]


@pytest.fixture
def shards(recorded):
    return [moved(records, START, server="192.0.2.53:53") for records in recorded]


@pytest.fixture
def merge(tmp_path):
    def merge_runs(*runs, code=0):
        """Returns the merged runs, and the outcome."""
        for index, records in enumerate(runs):
            lines = (json.dumps(record) + "\n" for record in records)
            (tmp_path / f"{index}.jsonl").write_text("".join(lines))
        names = (f"{index}.jsonl" for index in range(len(runs)))
        outcome = run("merge", *names, code=code, cwd=tmp_path)
        return (results.parse(outcome.stdout) if outcome.stdout else []), outcome

    return merge_runs


def intervals_of(records):
    return [record for record in records if record["type"] == "stats_periodic"]


def tally(*records):
    found = Counter()
    for record in records:
        found.update({name: record[name] for name in results.COUNTERS})
        found.update(record["response_rcodes"])
        for name in ("response_latency", "send_lag"):
            found.update({(name, low): count for low, _, count in results.buckets(record, name)})
    return found


def test_shards_add_up_exactly(shards, merge):
    (test,), outcome = merge(*shards)
    assert outcome.stderr == ""
    for merged, *parts in zip(test.intervals, *map(intervals_of, shards), strict=True):
        assert tally(merged) == tally(*parts)
        assert (merged["since"], merged["until"]) == (parts[0]["since"], parts[0]["until"])
    totals = [records[-1] for records in shards]
    assert tally(test.total) == tally(*totals)
    assert (test.total["queries"], test.header["rate"]) == (350, 1000)
    assert test.total["run_time"] == max(total["run_time"] for total in totals)

    latency, own = test.total["response_latency"], [total["response_latency"] for total in totals]
    assert latency["min"] == min(part["min"] for part in own)
    assert latency["max"] == test.total["slowest"][0]["latency"] == max(p["max"] for p in own)
    mean = statistics.fmean([part["avg"] for part in own], [total["responses"] for total in totals])
    assert latency["avg"] == pytest.approx(mean, abs=1)
    assert test.total["percentiles"]["p99"] == test.header["timeout"]
    assert [event["msg"] for event in test.events_of("command")] == ["true"]


def test_the_order_and_the_division_into_files_do_not_matter(shards, merge):
    assert merge(shards[2] + shards[0], shards[1])[0][0].total == merge(*shards)[0][0].total


def test_the_result_is_a_normal_file(shards, merge):
    merged = merge(*shards)[1].stdout
    assert "loss" in run("check", "-", "--fail-if", "loss>1%", input=merged, code=2).cause
    (again,) = results.parse(run("merge", "-", input=merged).stdout)
    assert tally(again.total) == tally(results.parse(merged)[0].total)


def test_a_missing_shard_is_named(shards, merge):
    (test,), outcome = merge(shards[0], shards[2], code=3)
    assert "shard 1 of 3 is missing" in outcome.cause
    assert any("shard 1 of 3 is missing" in text for text in test.warnings)
    assert test.header["rate"] == pytest.approx(2000 / 3)
    assert "shards 0, 2 of 3 are missing" in merge(shards[1], code=3)[1].cause


@pytest.mark.parametrize("header", [{}, {"runid": "another"}])
def test_a_repeated_shard_is_refused(header, shards, merge):
    merged, outcome = merge(*shards, moved(shards[1], START, **header), code=1)
    assert not merged
    assert all(word in outcome.cause for word in ("shard 1", "repeated", "1.jsonl", "3.jsonl"))


@pytest.mark.parametrize(("delay", "slots"), [(3 * MS, 0), (40 * MS, 0), (180 * MS, 2)])
def test_a_late_shard_goes_where_the_clock_puts_it(delay, slots, shards, merge):
    (test,), outcome = merge(shards[0], moved(shards[1], START + delay), shards[2])
    assert ("shard 1 (1.jsonl) is late by" in outcome.stderr) == (delay > 10 * MS)
    late = [interval["response_rcodes"].get("NXDOMAIN", 0) for interval in test.intervals]
    assert late == [0] * slots + [interval["responses"] for interval in intervals_of(shards[1])]
    assert test.total["until"] == START + slots * STEP + 350 * MS


def test_shards_that_never_ran_together_are_no_measurement(shards, merge):
    (test,), outcome = merge(*shards[:2], moved(shards[2], START + 86400 * SECOND), code=3)
    assert "shard 2 (2.jsonl) is late" in outcome.cause
    assert len(test.intervals) == 8


@pytest.mark.parametrize(
    ("header", "what", "code"),
    [
        ({"stats_interval": SECOND}, "the interval", 1),
        ({"timeout": SECOND}, "the timeout", 1),
        ({"transport": "tcp"}, "the transport", 1),
        ({"shard": {"index": 2, "count": 4}}, "the number of shards", 1),
        ({"workload_hash": "00000000000000ff"}, "the workload", 0),
        ({"seed": 12345}, "the seed", 0),
        ({"rate": 5}, "the rate", 0),
        ({"server": "192.0.2.54:53"}, "the server", 0),
    ],
)
def test_shards_that_do_not_belong_together(header, what, code, shards, merge):
    _, outcome = merge(*shards[:2], moved(shards[2], START, **header), code=code)
    assert f"belong together: they differ in {what}" in outcome.cause
    assert "shard 2 (2.jsonl)" in outcome.cause


def test_a_shard_that_crashed_or_lost_a_line(shards, merge):
    (test,), outcome = merge(*shards[:2], shards[2][:3], code=3)
    assert "shard 2 (2.jsonl) is incomplete" in outcome.cause
    parts = (*intervals_of(shards[0]), *intervals_of(shards[1]), *intervals_of(shards[2][:3]))
    assert tally(test.total) == tally(*parts)
    shards[1].remove(intervals_of(shards[1])[2])
    assert "do not add up" in merge(*shards, code=3)[1].cause


@pytest.mark.parametrize("cause", ["missing", "gap", "crash", "apart"])
def test_a_flawed_merge_stays_invalid(cause, shards, merge):
    last = {
        "missing": [],
        "gap": [record for record in shards[2] if record is not intervals_of(shards[2])[1]],
        "crash": shards[2][:3],
        "apart": moved(shards[2], START + 60 * SECOND),
    }[cause]
    word = "shard_incomplete" if cause in ("gap", "crash") else f"shard_{cause}"
    _, outcome = merge(shards[0], shards[1] + last, code=3)
    for text in (outcome.stdout, run("merge", "-", input=outcome.stdout, code=3).stdout):
        *before, total = records_of(text)
        assert total["end_reason"] == "error"
        assert [record.get("cause") for record in before].count(word) == 1
        run("check", "-", "--fail-if", "loss>99%", input=text, code=3)


def test_a_flaw_marks_only_its_own_test(shards, merge):
    whole = {"shard": {"index": 0, "count": 1}}
    crashed, later = moved(shards[0], START, **whole)[:3], moved(shards[1], START + SECOND, **whole)
    merged, _ = merge(crashed, later, code=3)
    assert [test.total["end_reason"] for test in merged] == ["error", "time_limit"]


def test_a_run_inside_an_earlier_merge_is_refused(shards, merge):
    a, b, c = (moved(records, START, shard={"index": 0, "count": 1}) for records in shards)
    ab, bc = (records_of(merge(*runs)[1].stdout) for runs in ((a, b), (b, c)))
    abc = records_of(merge(ab, c)[1].stdout)
    assert sorted(abc[0]["merged_from"]) == sorted(records[0]["runid"] for records in shards)
    assert abc[-1]["queries"] == 350
    for runs, earlier in (((ab, b), 0), ((b, ab), 1), ((ab, bc), 1), ((abc, b), 0)):
        merged, outcome = merge(*runs, code=1)
        assert not merged
        assert f"run {b[0]['runid']} would count twice" in outcome.cause
        assert f"leave out {earlier}.jsonl" in outcome.cause


def test_a_shards_gates_are_not_the_verdict_of_the_whole(queries, merge):
    def gated(shard, *faults, code):
        load = ("--self-test", "-d", queries, "--rate", 1000, "-l", "100ms", "-t", "500ms")
        options = (*PATIENT, "--json", "--shard", shard, "--fail-if", "loss>60%", *faults)
        return moved(records_of(run(*load, *options, code=code).stdout), START, server="s:53")

    good, bad = gated("0/2", code=0), gated("1/2", "--drop", "100%", code=2)
    (test,), outcome = merge(good, bad)
    assert not test.events_of("gate")
    (warning,) = (event for event in test.events if "Gate" in event["msg"])
    assert warning["cause"] == "shard_gate"
    assert warning["msg"].startswith("shard 1 (1.jsonl): Gate loss>60% failed")
    run("check", "-", "--fail-if", "loss>60%", input=outcome.stdout)

    (test,), _ = merge(moved(good, START, shard={"index": 0, "count": 1}))
    assert [event["passed"] for event in test.events_of("gate")] == [True]


def test_whole_runs_are_added_only_if_they_ran_together(shards, merge):
    whole = {"shard": {"index": 0, "count": 1}}
    starts = (START, START + MS, START + 60 * SECOND)
    (first, second), _ = merge(*(moved(s, t, **whole) for s, t in zip(shards, starts, strict=True)))
    assert tally(first.total) == tally(shards[0][-1], shards[1][-1])
    assert tally(second.total) == tally(shards[2][-1])


def test_each_step_of_a_ramp_is_merged(shards, merge):
    def step(records, repeat):
        experiment = {"id": records[0]["runid"], "variant": "v", "rate": 1000, "repeat": repeat}
        runid = f"{records[0]['runid']}-{repeat}"
        return moved(records, START + repeat * SECOND, runid=runid, experiment=experiment)

    merged, _ = merge(*(step(records, 1) + step(records, 2) for records in shards))
    assert [(test.header["experiment"]["repeat"], test.total["queries"]) for test in merged] == [
        (1, 350),
        (2, 350),
    ]


@pytest.fixture(scope="module")
def samples():
    """Makes a monitor's file. Sample n, from 1, used n ms of CPU time and ended with n bytes."""
    records = records_of(run("monitor", "--watch", os.getpid(), "-l", "1ms").stdout)

    def make(start, count, host="server"):
        made = [records[0] | {"stats_interval": STEP, "host": host}]
        for n in range(1, count + 1):
            sample = copy.deepcopy(intervals_of(records)[0])
            sample |= {"since": start + (n - 1) * STEP, "until": start + n * STEP}
            sample["resources"] |= {"cpu_time": n * MS, "memory_bytes": n}
            made.append(sample)
        made.append(records[-1] | {"since": start, "until": start + count * STEP})
        return moved(made, start, runid=f"{host}-{start}")

    return make


def column(test, name):
    return [interval.get("resources", {}).get(name) for interval in test.intervals]


def test_samples_are_joined_by_the_clock(shards, samples, merge):
    (test,), outcome = merge(samples(START - 125 * MS, 9), *shards)
    assert "may be 10.7% too low" in outcome.cause
    assert column(test, "cpu_time") == [2_250_000, 3_250_000, 4_250_000, 2_500_000]
    assert column(test, "memory_bytes") == [2, 3, 4, 5]
    total = test.total["resources"]
    assert (total["cpu_time"], total["memory_bytes"]) == (12_250_000, 5)


def test_time_without_samples_has_no_resources(shards, samples, merge):
    (test,), outcome = merge(*shards, samples(START + 150 * MS, 9))
    assert "2 of 4 intervals have no resources" in outcome.stderr
    assert column(test, "cpu_time") == [None, None, 1_500_000, 1_000_000]
    assert "cpu_time" not in test.total["resources"]

    (test,), outcome = merge(*shards, samples(START + 60 * SECOND, 9))
    assert "clocks" in outcome.stderr
    assert "resources" not in test.total


def test_servers_add_up_but_one_host_counts_once(shards, samples, merge):
    (test,), outcome = merge(*shards, samples(START, 4, "a"), samples(START, 4, "b"))
    assert column(test, "memory_bytes") == [2, 4, 6, 8]
    (test,), outcome = merge(*shards, samples(START, 4), samples(START + 1, 4))
    assert column(test, "memory_bytes") == [1, 2, 3, 4]
    assert "would count twice" in outcome.stderr


def test_a_server_that_every_shard_watched_counts_once(shards, samples, merge):
    resources = samples(START, 1)[1]["resources"]
    for records in shards:
        for record in intervals_of(records):
            record["resources"] = resources
    (test,), _ = merge(*shards)
    assert [interval["resources"] for interval in test.intervals] == [resources] * 4


def test_an_error_leaves_the_output_alone(shards, samples, merge, tmp_path):
    assert "no load test" in merge(samples(START, 2), code=1)[1].cause
    merge(*shards)
    before = (tmp_path / "1.jsonl").read_text()
    for inputs in (["0.jsonl", "1.jsonl"], ["0.jsonl", "none.jsonl"], []):
        run("merge", *inputs, "-o", "1.jsonl", cwd=tmp_path, code=1)
        assert (tmp_path / "1.jsonl").read_text() == before
