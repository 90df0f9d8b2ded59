"""What the programs load as they start."""

import re
import subprocess

from harness import VARVE


def linked(name):
    command = ["readelf", "--dynamic", VARVE.with_name(name)]
    listing = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return re.findall(r"\(NEEDED\).*\[lib(.+?)\.so", listing)


def test_the_library_links_none_that_it_loads_late():
    found = linked("libvarve.so")
    assert "duckdb" in found
    assert not set(found) & {"curl", "pq", "rdkafka", "microhttpd"}


def test_duckdb_is_searched_before_the_other_libraries():
    found = [name for name in linked("libvarve.so") if not name.endswith("san")]
    assert found[0] == "duckdb"


def test_the_lambda_function_links_libcurl_so_that_it_is_packed():
    assert "curl" in linked("varve-lambda")


def test_no_library_is_loaded_from_the_current_folder(tmp_path):
    for name in ("libc.so.6", "libz.so.1"):
        (tmp_path / name).write_text("not a library\n" * 10)
    done = subprocess.run([VARVE, "--version"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
