"""What the programs load as they start."""

import re
import subprocess

from harness import VARVE


def linked(name):
    command = ["readelf", "--dynamic", VARVE.with_name(name)]
    listing = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return set(re.findall(r"\(NEEDED\).*\[lib(.+?)\.so", listing))


def test_the_library_links_none_that_it_loads_late():
    found = linked("libvarve.so")
    assert "duckdb" in found
    assert not found & {"curl", "pq", "rdkafka", "microhttpd"}


def test_the_lambda_function_links_libcurl_so_that_it_is_packed():
    assert "curl" in linked("varve-lambda")
