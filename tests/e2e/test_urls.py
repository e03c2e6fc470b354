"""A URL is encoded one way, wherever it is written, and means what it means to curl."""

import subprocess
import urllib.parse

import pytest

from harness import run


@pytest.mark.parametrize("host, url", [
    ("127.0.0.1", "http://127.0.0.1:{}/münchen/%C3%BC?q=ü"),
    ("127.0.0.1", "http://MÜnchen.localhost:{}/"),
    ("127.0.0.1", "http://fa%C3%9F.localhost:{}/"),
    ("127.0.0.1", "localhost:{}/x"),
    ("::1", "http://[::1%251]:{}/"),
    ("::1", "http://[::1%1]:{}/"),
])
def test_the_request_is_the_one_that_curl_sends(mock, host, url):
    server = mock(host=host)
    run("-n1", "-c1", url.format(server.port))
    subprocess.run(["curl", "-gsS", "--noproxy", "*", url.format(server.port)], check=True,
                   env={"LC_ALL": "C.UTF-8"}, stdout=subprocess.DEVNULL)
    ours, curls = server.requests
    assert ours.head.isascii() and ours.headers["host"] == curls.headers["host"]
    # curl 7 writes its escapes in lower case, and leaves a query's bytes raw.
    assert urllib.parse.unquote_to_bytes(ours.target) == urllib.parse.unquote_to_bytes(
        curls.target.encode("latin-1"))


def test_an_international_name_is_in_ascii_for_tls(mock, certificates):
    names, context = [], certificates.server_context()
    context.sni_callback = lambda _, name, __: names.append(name)
    run("-n1", "-c1", "-k", f"https://münchen.localhost:{mock(tls=context).port}/")
    assert names == ["xn--mnchen-3ya.localhost"]


@pytest.mark.parametrize("option, text", [
    ("--urls", "münchen.localhost:PORT/ä ö/{CSV:größe}"),
    ("--mix", "GET münchen.localhost:PORT/ä ö/{CSV:größe}"),
    ("--mix", "@at = ä ö\nGET http://münchen.localhost:PORT/{{at}}/{CSV:größe}"),
])
def test_files_and_columns_are_encoded_alike(mock, tmp_path, option, text):
    server = mock()
    (tmp_path / "requests").write_text(text.replace("PORT", str(server.port)))
    (tmp_path / "rows.csv").write_text("größe\nä ö\n")
    run("-n1", "-c1", option, "requests", "--data", "rows.csv", cwd=tmp_path)
    assert server.requests[0].target == "/%C3%A4%20%C3%B6/%C3%A4%20%C3%B6"
    assert server.requests[0].headers["host"] == f"xn--mnchen-3ya.localhost:{server.port}"
