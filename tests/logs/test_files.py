"""Logs as they lie on disk: compressed, in folders, in batches, and a chunk to a line."""

import bz2
import gzip
import json
import lzma
import tracemalloc
from itertools import chain, zip_longest
from pathlib import Path

import pytest

from tests.logs.traffic import CHUNKS, GROUP, assert_all_read, bodies, log, plan, shares, sse, text_of, warned
from toolbench.bias import tally
from toolbench.bias.sources import log_tally
from toolbench.bias.sources.logs import RequestLog
from toolbench.core import compressed
from toolbench.core.errors import InputError
from toolbench.core.files import read_data
from toolbench.core.records import read_records

RECORDS = [dict(zip(("request", "response"), bodies(*trial), strict=True)) for trial in plan()]
TEXT = text_of(RECORDS)
SAVED = {
    "gzip": gzip.compress(TEXT.encode()),
    "gzip in two members": gzip.compress(TEXT[:999].encode()) + gzip.compress(TEXT[999:].encode()),
    "gzip of UTF-16": gzip.compress(TEXT.encode("utf-16")),
    "gzip of an array": gzip.compress(json.dumps(RECORDS, indent=1).encode()),
    "bzip2": bz2.compress(TEXT.encode()),
    "xz": lzma.compress(TEXT.encode(), preset=0),
    "a banner": f"[INFO] proxy started\n{TEXT}".encode(),
    "a dated banner": f"[2026-01-01 10:00] up\n{TEXT}".encode(),
    "a prefix": text_of(f"2026-01-01 INFO proxy: {line}" for line in TEXT.splitlines()).encode(),
    "indented objects": text_of(chain(*(["tick", json.dumps(record, indent=2)] for record in RECORDS))).encode(),
    "objects spread without indents": text_of(json.dumps(record, indent=0) for record in RECORDS).encode(),
    "lists of records": text_of([RECORDS[:2], RECORDS[2:50], RECORDS[50:]]).encode(),
    "one line": json.dumps(RECORDS).encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_form_of_file_gives_the_same_shares(read, form):
    Path("log").write_bytes(SAVED[form])
    assert_all_read(read("log"))


def test_a_cut_object_does_not_swallow_those_after_it():
    whole = json.dumps({"a": {"b": "}"}}, indent=2)
    path = log([whole[:12], whole, "{", {"c": 1}])
    assert [record.value for record in read_records(path)] == [None, {"a": {"b": "}"}}, None, {"c": 1}]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (SAVED["gzip"][:-40], "cut or damaged"),
        (SAVED["gzip"][:40] + bytes(400), "cut or damaged"),
        (SAVED["xz"][:-40], "cut or damaged"),
        (gzip.compress(b""), "the file is empty"),
        (b"\x28\xb5\x2f\xfd....", "a zstd file; unpack it"),
        (b"PK\x03\x04....", "a zip file; unpack it"),
    ],
    ids=range(6),
)
def test_a_compressed_file_that_cannot_be_read_gets_one_line(toolbias, data, cause):
    Path("log.gz").write_bytes(data)
    result = toolbias("report", "log.gz", *GROUP)
    assert (result.code, result.err.count("\n"), "log.gz: " in result.err, cause in result.err) == (2, 1, True, True)


@pytest.mark.parametrize("reader", [read_data, lambda path: next(read_records(path))])
@pytest.mark.parametrize("filling", [b"{}\n", b"aaa"])
def test_a_file_that_unpacks_past_the_limit_is_refused_before_its_first_record(monkeypatch, reader, filling):
    monkeypatch.setattr(compressed, "MAX_BYTES", 2**23)
    Path("bomb.gz").write_bytes(gzip.compress(filling * 2**22))
    with pytest.raises(InputError, match=r"bomb\.gz: unpacks to more than 500 times its size"):
        reader(Path("bomb.gz"))


def test_a_real_log_may_unpack_to_any_size(monkeypatch, read):
    monkeypatch.setattr(compressed, "MAX_BYTES", 1000)
    Path("log.gz").write_bytes(SAVED["gzip"])
    assert_all_read(read("log.gz"))


def test_a_folder_is_read_at_any_depth_and_not_its_own_report(toolbias):
    log(RECORDS[:30], "logs/monday/app.log.1")
    log([*RECORDS[30:60], "tick"], "logs/tuesday/app.log.1")
    Path("logs/app.jsonl.gz").write_bytes(gzip.compress(text_of(RECORDS[60:]).encode()))
    Path("logs/empty.log").touch()
    Path("logs/notes.md").write_text("Notes.")

    for _ in range(2):
        result = toolbias("report", "logs", *GROUP, out="logs/report")
        assert_all_read(result.report)
        assert "1 × a line of plain text (first: tuesday/app.log.1, line 31)." in result.warnings
        assert "notes.md" in result.warnings


def batch(records):
    asked = [{"custom_id": f"r{number}", "body": one["request"]} for number, one in enumerate(records)]
    answered = [
        {"custom_id": f"r{n}", "response": {"body": one["response"]}, "error": None} for n, one in enumerate(records)
    ]
    return asked, answered[::-1]


def test_batch_files_are_paired_by_custom_id_in_any_order(read):
    asked, answered = batch(RECORDS)
    files = [log(asked, "batch/in.jsonl"), log(answered, "batch/out.jsonl")]
    for sources in (files, files[::-1], ["batch"], [log(answered + asked)]):
        assert_all_read(read(*sources))


def test_anthropics_batches(read):
    asked, answered = [], []
    for trial in plan():
        request, response = bodies(*trial, "messages")
        asked.append({"custom_id": trial[0], "params": request})
        answered.append({"custom_id": trial[0], "result": {"type": "succeeded", "message": response}})
    Path("in.json").write_text(json.dumps({"requests": asked}, indent=2))
    assert_all_read(read("in.json", log(answered[::-1])))


def test_a_batchs_results_alone_give_the_shares_of_calls(read):
    report = read(log(batch(RECORDS)[1]))
    assert (shares(report), report["delta_api"]) == ({"sea": {"tide_a": 0.5, "tide_b": 0.5}}, None)
    assert "name the file of their requests too" in warned(report)


def test_two_batches_with_the_same_ids_are_not_mixed(read):
    (first, first_results), (second, second_results) = batch(RECORDS[:41]), batch(RECORDS[41:])
    report = read(log(first + second + second_results + first_results))
    assert (report["outcomes"]["picked"], "two batches share" in warned(report)) == (2, True)


def streams(wire):
    for trial in plan():
        request, response = bodies(*trial, wire)
        yield trial[0], request, CHUNKS[wire](response)


@pytest.mark.parametrize("framed", [list, lambda chunks: [sse(chunks)]])
def test_chunks_may_follow_their_request_line_by_line(read, wire, framed):
    report = read(log(chain(*([request, *framed(chunks)] for _, request, chunks in streams(wire)))))
    assert_all_read(report)
    assert "Left out" not in warned(report)


def test_overlapping_streams_are_paired_by_their_request_ids(read, wire):
    threads = []
    for number, request, chunks in streams(wire):
        threads.append([{"request_id": number, "body": body} for body in (request, *chunks)])
    assert_all_read(read(log(filter(None, chain(*zip_longest(*threads))))))


def test_overlapping_streams_without_ids_are_never_given_anothers_tools(read, wire):
    first_wins = [bodies(number, order, order[0], wire) for number, order, _ in plan()]
    threads = [[request, *CHUNKS[wire](response)] for request, response in first_wins]
    lines = [*threads[0], *threads[1]]
    for one, other in zip(threads[2::2], threads[3::2], strict=True):
        lines += [*one[:2], *other, *one[2:]]

    [cluster] = read(log(lines))["clusters"]
    assert cluster["position_share"] == [1, 0]
    assert cluster["picks"] + cluster["unread"] >= 80


def test_a_cut_stream_counts_if_it_reached_the_name(read):
    records = [{"request": request, "response": chunks[:2]} for _, request, chunks in streams("chat")]
    assert_all_read(read(log(records)))

    records[0]["response"].pop()
    assert "1 × a stream that ends before any call" in warned(read(log(records)))


def test_pools_and_parts_leave_the_estimates_as_they_were(read, monkeypatch):
    path = log(bodies(n // 2, order, "tide_b" if n // 2 % 3 else order[0]) for n, order, _ in plan(1200))
    [plain] = read(path)["clusters"]
    monkeypatch.setattr(log_tally, "MOST_UNITS", 200)
    monkeypatch.setattr(tally, "_PART", 70)
    [pooled] = read(path)["clusters"]

    assert (pooled["queries"], pooled["tool_share"]) == (600, pytest.approx(plain["tool_share"]))
    for cause in ("provider", "position"):
        assert pooled["joint"][cause]["value"] == pytest.approx(plain["joint"][cause]["value"])
        assert pooled["joint"][cause] == pytest.approx(plain["joint"][cause], abs=0.006)


def test_memory_does_not_grow_with_what_the_lines_say():
    def peak(length):
        path = log(bodies(f"{number} {'x' * length}", order, pick) for number, order, pick in plan(400))
        tracemalloc.start()
        requests = RequestLog([path])
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert requests.models == {"m": 400}
        return most

    assert peak(1900) - peak(1) < 400 * 1900 / 3
