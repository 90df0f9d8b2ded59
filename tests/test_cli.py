"""The command line itself: parsing, help, printing, pipes and signals."""

import contextlib
import json
import os
import pty
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import FAILED, TIME_LIMIT, USAGE, Table, command, counts, numbered, varve

COMMANDS = ["snapshot", "upsert", "window", "stream", "query", "get", "changes", "log", "status"]
COMMANDS += ["alter", "dead-letters", "replay", "compact", "expire", "verify", "repair", "rollback"]
COMMANDS += ["erase", "publish", "mirror", "run", "serve", "avro-json", "demo", "help"]


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A table that tests only read."""
    table = Table(tmp_path_factory.mktemp("cli") / "t")
    table.snapshot("id,v\n-5,minus\n1,one\n", "--key id")
    return table


def test_version():
    assert re.fullmatch(r"varve \d+\.\d+\.\d+\n", varve("--version").stdout)


def test_the_overview_lists_every_command():
    overview = varve("--help").stdout
    assert re.findall(r"^  ([a-z-]+)  +[A-Z]", overview, re.MULTILINE) == COMMANDS
    bare = varve(status=USAGE)
    assert (bare.stdout, bare.stderr) == ("", overview)


@pytest.mark.parametrize("name", COMMANDS)
def test_help_fits_the_screen_and_its_examples_parse(name, tmp_path):
    text = varve(name, "--no-such-flag", "--help").stdout
    assert text == varve("help", name).stdout
    assert max(len(line) for line in text.splitlines()) <= 80
    examples = re.findall(rf"^  varve ({name}.*)", text.replace("\\\n", ""), re.MULTILINE)
    assert examples
    for example in examples:
        # It names a server, or would run for ever: a last flag stops it.
        if re.search(r"://|odbc:|\bglue\b|^run\b|^serve\b", example):
            result = varve(*shlex.split(example), "--stop-here", status=USAGE, cwd=tmp_path)
            assert "stop-here" in result.stderr
        else:
            result = varve(*shlex.split(example), status=None, cwd=tmp_path, env={"TMPDIR": "."})
            assert result.returncode != USAGE, result.stderr


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("snapshto t d.csv", "did you mean snapshot?"),
        ("help qeury", "did you mean query?"),
        ("--key id snapshot", "command comes first"),
        ("snapshot t d.csv --max-delets 5", "did you mean --max-deletes?"),
        ("snapshot t d.csv -key id", "did you mean --key?"),
        ("query t --output cvs", "did you mean csv?"),
        ("query t --key id", "not of query"),
        ("snapshot t d.csv --key", "--key needs a value"),
        ("snapshot t d.csv --null --dry-run", "--null needs a value"),
        ("snapshot t d.csv --key a --key b", "given twice"),
        ("snapshot t d.csv --dry-run=maybe", "true or false"),
        ("snapshot t", "INPUT is missing"),
        ("rollback t", "SNAPSHOT is missing"),
        ("erase t", "--keys-from"),
        ("expire t --older-than 7", "such as 90s"),
        ("verify t --dry-run", "not of verify"),
        ("alter t --write-mode copy-on-read", "merge-on-read or copy-on-write"),
        ("log", "TABLE is missing"),
        ("query t SELECT 1", "needs quotes"),
        ("log t --json --output csv", "contradict"),
    ],
)
def test_wrong_usage_says_what_is_right(line, hint, tmp_path):
    result = varve(*line.split(), status=USAGE, cwd=tmp_path)
    assert hint in result.stderr
    assert result.stdout == ""
    assert not list(tmp_path.iterdir())


def test_a_mistyped_column_gets_the_nearest(t):
    t.snapshot("id,amount\n1,5\n", "--key id")
    assert "amount" in varve("query", t.path, "SELECT amuont FROM t", status=USAGE).stderr


def test_a_query_that_names_the_folder_is_told_the_tables_name(small):
    message = varve("query", small.path, "SELECT * FROM orders", status=USAGE).stderr
    assert message.startswith("varve: orders does not exist; in a query the table is called t,")
    assert "Did you mean" not in message


def test_values_and_operands_may_start_with_a_dash(t):
    t.file("id,n,m\n1,-999,--\n2,4,5\n", name="-dump.csv")
    varve(*shlex.split("snapshot --key=id t --null -999 --null=-- -- -dump.csv"), cwd=t.path.parent)
    assert t.rows() == [(1, None, None), (2, 4, 5)]


def test_a_negative_key_and_a_comment_are_not_flags(small):
    assert small.do("get", "-5 --output csv") == "id,v\n-5,minus\n"
    assert small.query("-- all of them\nSELECT count(*) FROM t") == [(2,)]


def test_the_readable_summary(t):
    first = t.run("snapshot", numbered(1200), "--key id")
    assert first.stdout.startswith("1,200 inserted, 0 updated, 0 deleted, 0 unchanged.\n")
    assert f"snapshot {t.iceberg().current_snapshot().snapshot_id}" in first.stdout
    assert first.stderr == ""
    assert "nothing to commit" in t.run("snapshot", numbered(1200)).stdout


def test_a_dry_run_is_one_object_with_a_sample(t):
    summary = t.snapshot("id,v\n1,a\n", "--key id --dry-run")
    assert counts(summary) == (1, 0, 0)
    assert (summary["snapshot_id"], summary["committed"], summary["dry_run"]) == (None, False, True)
    assert summary["sample"] == [{"_change": "insert", "id": 1, "v": "a"}]


def test_a_sample_is_in_key_order(t):
    t.snapshot("shop,id,v\nb,10,x\nb,9,x\na,2,x\nb,-3,x\n", "--key shop,id")
    dump = "shop,id,v\nc,1,x\nb,10,y\nb,-3,x\na,100,x\na,2,y\na,1,x\n"
    sample = t.snapshot(dump, "--dry-run")["sample"]
    assert [(row["shop"], row["id"], row["_change"]) for row in sample] == [
        ("a", 1, "insert"),
        ("a", 2, "update_before"),
        ("a", 2, "update_after"),
        ("a", 100, "insert"),
        ("b", 9, "delete"),
        ("b", 10, "update_before"),
        ("b", 10, "update_after"),
        ("c", 1, "insert"),
    ]


def test_a_dry_run_shows_the_types_of_a_new_table(t):
    dump = "id,price,zip\n1,2.50,0042\n"
    first = t.run("snapshot", dump, "--key id --dry-run")
    assert first.stderr.count("id BIGINT, price DECIMAL(18,2), zip VARCHAR") == 1
    t.snapshot(dump, "--key id")
    assert t.run("snapshot", dump, "--dry-run").stderr == ""


def test_a_dry_run_prints_what_changes_will(t):
    t.snapshot("id,v\n1,a\n2,b\n", "--key id")
    preview = t.run("snapshot", "id,v\n1,a\n2,c\n", "--dry-run").stdout
    t.snapshot("id,v\n1,a\n2,c\n")
    assert t.do("changes") in preview
    assert "nothing was committed" in preview


def test_notices_stay_out_of_the_result(t):
    t.snapshot("id,n\n1,1\n", "--key id")
    result = t.run("snapshot", "id,n\n1,1.5\n", "--json")
    assert json.loads(result.stdout)["updated"] == 1
    assert result.stderr.startswith("varve: note: ")


def select(table, sql, output="table", **options):
    return table.do("query", f"{shlex.quote(sql)} --output {output}", **options)


def test_csv_keeps_null_and_empty_apart(small):
    sql = """SELECT NULL a, '' b, 'x,y' "c""d", e'1\\n2' e, ' pad' f, 'say "hi"' g"""
    assert select(small, sql, "csv") == 'a,b,"c""d",e,f,g\n,"","x,y","1\n2"," pad","say ""hi"""\n'


def test_json_lines_keep_every_digit_and_byte(small):
    sql = """SELECT 12345678901234567890.10 "a""\\", 'nan'::DOUBLE b, 'x' || chr(0) || 'y' c"""
    row = json.loads(select(small, sql, "jsonl"), parse_float=str)
    assert row == {'a"\\': "12345678901234567890.10", "b": "NaN", "c": "x\0y"}


def test_columns_of_one_name_all_reach_json(small):
    assert small.query("SELECT 1 a, 2 a, 3 a_1") == [(1, 2, 3)]


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_tables_align_by_display_width_and_escape_controls(small, locale):
    sql = """FROM (VALUES ('日本', 1), ('e\u0301', 200), (chr(27) || chr(10), NULL), ('\u202e', 4),
             (NULL, 5), ('NULL', 6), ('', 7)) v(name, n)"""
    assert select(small, sql, env={"LC_ALL": locale}).splitlines() == [
        "name       n",
        "------  ----",
        "日本       1",
        "e\u0301        200",
        "\\x1b\\n  NULL",
        "\\u202e     4",
        "NULL       5",
        '"NULL"     6',
        '""         7',
        "(7 rows)",
    ]


def test_a_long_table_loses_nothing(small):
    lines = select(small, "FROM range(150000)").splitlines()
    assert [int(line) for line in lines[2:-1]] == list(range(150000))
    assert lines[-1] == "(150,000 rows)"


def test_empty_results(small):
    sql = "SELECT id FROM t WHERE false"
    assert select(small, sql) == "id\n--\n(0 rows)\n"
    assert select(small, sql, "csv") == "id\n"
    assert select(small, sql, "jsonl") == ""
    assert varve("query", small.path, sql, "--json").stdout == "[]\n"


def test_a_late_failure_is_not_taken_for_the_end(small):
    sql = "SELECT CASE WHEN range < 900000 THEN 1 ELSE error('late') END FROM range(1000000)"
    result = varve("query", small.path, sql, "--json", status=None)
    assert result.returncode != 0
    assert "late" in result.stderr
    assert "]" not in result.stdout


def start(*args, **options):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(command(*args), **pipes | options)


def test_a_closed_pipe_is_quiet(small):
    with start("query", small.path, "FROM range(100000000000)", "--output", "csv") as process:
        assert process.stdout.readline() == b"range\n"
        process.stdout.close()
        assert process.wait(TIME_LIMIT) == 0
        assert process.stderr.read() == b""


@pytest.mark.parametrize("sql", ["FROM t", "FROM range(100000000000)"])
def test_a_failed_write_is_an_error(small, sql):
    with (
        Path("/dev/full").open("wb") as full,
        start("query", small.path, sql, stdout=full) as process,
    ):
        assert process.wait(TIME_LIMIT) == FAILED
        assert b"standard output: No space left" in process.stderr.read()


def start_slow_dump(table, **options):
    """Returns once the command is reading standard input: the text is more than a pipe holds."""
    process = start("snapshot", table.path, "-", "--key", "id", **options)
    process.stdin.write(numbered(30000).encode())
    process.stdin.flush()
    return process


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cancels_a_write(t, stop):
    t.snapshot(numbered(5), "--key id")
    before = t.stored()
    with start_slow_dump(t, preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL)) as process:
        process.send_signal(stop)
        output, message = process.communicate(timeout=TIME_LIMIT)
    assert (process.returncode, output) == (-stop, b"")
    assert b"the table is unchanged" in message
    assert t.stored() == before


def test_a_signal_ends_a_write_that_is_waiting_for_input(t):
    with start_slow_dump(t) as process:
        process.terminate()
        assert process.wait(TIME_LIMIT) == -signal.SIGTERM
    assert not t.exists()


def test_progress_is_drawn_on_a_terminal_and_wiped(t):
    screen, terminal = pty.openpty()
    with start_slow_dump(t, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(terminal)
        time.sleep(0.4)  # a quick run draws nothing
        output, _ = process.communicate(timeout=TIME_LIMIT)
    drawn = b""
    with contextlib.suppress(OSError), os.fdopen(screen, "rb", buffering=0) as file:
        while part := file.read(4096):
            drawn += part
    assert re.fullmatch(rb"(\r[a-z][^\r\n]+\x1b\[K)+\r\x1b\[K", drawn)
    assert output.startswith(b"30,000 inserted")


def test_the_demo_survives_a_failed_export(tmp_path):
    result = varve("demo", env={"TMPDIR": str(tmp_path)})
    (folder,) = tmp_path.iterdir()
    for shown in ("1 inserted, 2 updated, 1 deleted", "update_after", "--max-deletes", str(folder)):
        assert shown in result.stdout
    last_dump = (folder / "thursday.csv").read_text().splitlines()[1:]
    assert [",".join(map(str, row)) for row in Table(folder / "stock").rows()] == last_dump


def test_the_demo_leaves_a_used_folder_alone(tmp_path):
    (tmp_path / "monday.csv").write_text("mine")
    assert "not empty" in varve("demo", tmp_path, status=USAGE).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
