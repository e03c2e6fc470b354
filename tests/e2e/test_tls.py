"""TLS against servers that others wrote, and the ways to reach a server."""

import contextlib
import functools
import json
import pathlib
import socket
import subprocess
import threading

import pytest

from harness import causes, free_port, parse_result, run, start, tactus, wait_for_port, wait_until

AES_128, AES_256 = "TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384"
CHACHA, OF_1_2 = "TLS_CHACHA20_POLY1305_SHA256", "ECDHE-ECDSA-AES128-GCM-SHA256"
PATHS = [(AES_128, "ipsec-mb"), (AES_256, "ipsec-mb"), (AES_128, "evp"), (AES_256, "evp"),
         (AES_128, "libssl"), (CHACHA, "libssl"), (OF_1_2, "libssl")]
NGINX_ECHO = """client_body_buffer_size 1m;
                location / { echo_read_request_body; echo_request_body; }"""


@functools.cache
def has_ipsec_mb():
    done = tactus("-n1", "-k", "--tls-records=ipsec-mb", f"https://127.0.0.1:{free_port()}",
                  code=(1, 2))
    return done.code == 1


def path_options(cipher, records):
    if records == "ipsec-mb" and not has_ipsec_mb():
        pytest.skip("this build has no intel-ipsec-mb")
    return "--ciphers", cipher, "--tls-records", records


def assert_path(result, cipher, records):
    facts = result["tls"]
    assert (facts["cipher"], facts["records"]) == (cipher, records)
    assert facts["version"] == ("TLSv1.2" if cipher == OF_1_2 else "TLSv1.3")


def assert_echoes(url, certificates, cipher, records):
    result = run("-t2", "-c2", "-n12", "-T20s", "--body-random=100k", "--expect-echo",
                 "--cacert", certificates.ca, *path_options(cipher, records), url)
    assert result["ledger"]["ok"] == 12 and not causes(result)
    assert 12 * 100_000 < result["bytes_sent"] < 12 * 100_400
    assert_path(result, cipher, records)


@pytest.mark.threaded
@pytest.mark.parametrize("cipher, records", PATHS)
def test_nginx_echoes(nginx, certificates, cipher, records):
    server = nginx(NGINX_ECHO)
    assert_echoes(server.tls_url, certificates, cipher, records)
    assert len(server.access_log()) == 12


def test_caddy_echoes(spawn, certificates, tmp_path):
    """Its TLS is Go's own: tickets with an empty nonce, and records that grow."""
    port = free_port()
    server = {"listen": [f"127.0.0.1:{port}"], "automatic_https": {"disable": True},
              "tls_connection_policies": [{}], "protocols": ["h1", "h2"],
              "routes": [{"handle": [{"handler": "static_response",
                                      "body": "{http.request.body}"}]}]}
    files = [{"certificate": certificates.server_cert, "key": certificates.server_key}]
    (tmp_path / "caddy.json").write_text(json.dumps({
        "admin": {"disabled": True},
        "apps": {"http": {"servers": {"echo": server}},
                 "tls": {"certificates": {"load_files": files}}}}))
    homes = dict.fromkeys(("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(tmp_path))
    spawn("caddy", "run", "--config", tmp_path / "caddy.json", env=homes)
    wait_for_port(port)
    url = f"https://localhost:{port}"
    for cipher, records in PATHS:
        if records != "ipsec-mb" or has_ipsec_mb():
            assert_echoes(url, certificates, cipher, records)
    result = run("--http2", "--streams=4", "-c1", "-n12", "-T20s", "-k", "--body-random=100k",
                 "--expect-echo", url)
    assert result["ledger"]["ok"] == 12


@pytest.mark.parametrize("cipher, records", PATHS)
def test_s_server_with_key_updates(spawn, certificates, cipher, records):
    options, port, updates = path_options(cipher, records), free_port(), cipher != OF_1_2
    server = spawn("stdbuf", "-o0", "openssl", "s_server", "-accept", f"127.0.0.1:{port}", "-msg",
                   "-cert", certificates.server_cert, "-key", certificates.server_key,
                   "-record_padding", 256, stdin=subprocess.PIPE, bufsize=0)

    def await_output(text, count=1):
        wait_until(lambda: server.stdout.count(text) >= count, text)

    await_output("ACCEPT")
    with start("--format=json", "-c1", "-n3", "-T30s", "-k", *options,
               f"https://127.0.0.1:{port}") as client:
        for number, command in enumerate((b"K\n", b"k\n", b"k\n"), 1):  # K asks for an answer
            await_output("GET / HTTP", number)
            if updates:
                server.popen.stdin.write(command)
                await_output("SSL_do_handshake -> 1", number)
            server.popen.stdin.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        result = parse_result(client.wait().stdout)
    server.popen.stdin.close()
    assert result["ledger"]["ok"] == 3 and result["connections"]["reconnects"] == 0
    assert_path(result, cipher, records)
    directions = [line[:3] for line in server.stdout.splitlines() if "KeyUpdate" in line]
    assert directions == ([">>>", "<<<", ">>>", ">>>"] if updates else [])


@pytest.mark.parametrize("cipher, records", PATHS)
def test_a_flipped_bit_is_a_named_failure(nginx, mock, cipher, records):
    server = nginx(f'return 200 "{"x" * 3000}";')

    def upload(connection, upstream):
        with contextlib.suppress(OSError, EOFError):
            while True:
                upstream.sendall(connection.read_some())

    def proxy(connection):
        with socket.create_connection(("127.0.0.1", server.tls_port)) as upstream:
            threading.Thread(target=upload, args=(connection, upstream), daemon=True).start()
            stream, responses = upstream.makefile("rb"), 0
            while header := stream.read(5):
                body = bytearray(stream.read(int.from_bytes(header[3:], "big")))
                responses += len(body) > 3000
                if connection.index == 0 and responses == 2:
                    body[2000] ^= 1
                connection.send(header + body)

    result = run("-c1", "-n5", "-T20s", "-k", *path_options(cipher, records),
                 f"https://127.0.0.1:{mock(on_connect=proxy).port}")
    assert causes(result) == {"tls_record": 1} and result["ledger"]["ok"] == 4


def test_aes_128_on_the_fastest_path_is_the_default(nginx):
    result = run("-c1", "-n1", "-k", nginx().tls_url)
    assert_path(result, AES_128, "ipsec-mb" if has_ipsec_mb() else "evp")
    assert (result["tls"]["alpn"], result["tls"]["subject"]) == ("http/1.1", "CN=server")


@pytest.mark.parametrize("host, trust, sni", [
    ("localhost", "ca", "localhost"), ("localhost", "-k", "localhost"), ("127.0.0.1", "ca", "-")])
def test_sni(nginx, certificates, host, trust, sni):
    server = nginx(log_format="$ssl_server_name $http_host")
    run("-c1", "-n1", "-k" if trust == "-k" else f"--cacert={certificates.ca}",
        f"https://{host}:{server.tls_port}")
    assert server.access_log() == [f"{sni} {host}:{server.tls_port}"]


@pytest.mark.parametrize("host, trusted, reason", [
    ("localhost", False, "certificate"), ("other.test", True, "hostname mismatch"),
    ("127.0.0.9", True, "IP address mismatch")])
def test_a_wrong_certificate_is_refused_with_the_reason(nginx, certificates, host, trusted, reason):
    server = nginx()
    done = tactus("--format=json", "-c1", "-n1", *["--cacert", certificates.ca] * trusted,
                  "--connect-to", f"127.0.0.1:{server.tls_port}", f"https://{host}/", code=1)
    result = parse_result(done.stdout)
    assert set(causes(result)) == {"certificate"} and reason in result["verdict"]["message"]
    assert server.access_log() == []


def test_connect_to_and_bind(nginx, certificates):
    server = nginx(log_format="$remote_addr $ssl_server_name $http_host")
    run("-c2", "-n4", "-R50", "--cacert", certificates.ca, "--bind", "127.0.0.2,127.0.0.3",
        "--connect-to", f"127.0.0.1:{server.tls_port}", "https://localhost/")
    assert set(server.access_log()) == {f"127.0.0.{n} localhost localhost" for n in (2, 3)}


@pytest.mark.parametrize("scheme, listen", [("http", ""), ("https", "ssl")])
def test_a_unix_socket(nginx, certificates, scheme, listen, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)  # a socket's path must be short
    server = nginx(f"listen unix:web.sock {listen}; return 200 ok;", log_format="$http_host")
    result = run("-c3", "-n9", "--cacert", certificates.ca, "--unix-socket", "web.sock",
                 f"{scheme}://localhost/")
    assert result["ledger"]["ok"] == 9 and server.access_log() == ["localhost"] * 9


@pytest.mark.parametrize("version", ["1.2", "1.3"])
def test_client_certificates(nginx, certificates, tmp_path, version):
    server = nginx("ssl_verify_client on; return 200 ok;",
                   log_format="$status $ssl_protocol $ssl_client_s_dn")
    both = tmp_path / "both.pem"  # as Windows would save it
    both.write_text("".join(pathlib.Path(file).read_text() for file in (
        certificates.client_key, certificates.client_cert)), newline="\r\n")
    for identity in (("--cert", certificates.client_cert, "--key", certificates.client_key),
                     ("--cert", both), ()):
        run("-c1", "-n1", "-k", "--tls-version", version, *identity, server.tls_url)
    assert server.access_log() == [f"200 TLSv{version} CN=client"] * 2 + [f"400 TLSv{version} -"]


def test_a_version_that_the_server_lacks_is_its_alert(nginx):
    server = nginx(protocols="TLSv1.2")
    result = run("-c1", "-n1", "-k", "--tls-version=1.3", server.tls_url, code=1)
    assert set(causes(result)) == {"tls_alert"}
    assert "protocol version" in result["verdict"]["message"]


@pytest.mark.threaded
@pytest.mark.parametrize("version", ["1.2", "1.3"])
@pytest.mark.parametrize("resume", [True, False])
def test_resumption(nginx, version, resume):
    server = nginx(log_format="$ssl_session_reused")
    result = run("-t2", "-c2", "-n12", "-k", "--disable-keepalive", "--tls-version", version,
                 *["--tls-resume"] * resume, server.tls_url)
    assert result["ledger"]["ok"] == 12 and result["tls"]["resumed"] == resume
    assert server.access_log().count("r") in ((10, 11) if resume else (0,))


def test_bad_files_and_names_are_refused_before_any_load(mock, certificates, tmp_path):
    locked, text = tmp_path / "locked.key", tmp_path / "notes.txt"
    subprocess.run(["openssl", "pkey", "-in", certificates.client_key, "-aes128", "-passout",
                    "pass:word", "-out", locked], check=True)
    text.write_text("not PEM\n")
    server, cert = mock(tls=certificates.server_context()), certificates.client_cert
    for options, words in [
            (("--cert", cert, "--key", locked), f"{locked} needs a password"),
            (("--cert", cert, "--key", certificates.server_key), "does not belong"),
            (("--cert", cert), f"{cert} holds no private key"),
            (("--cert", text), f"{text}: it is not in PEM form"),
            (("--cacert", text), str(text)),
            (("--ciphers", f"{AES_128}:AES129"), "'AES129'"),
            (("--ciphers", OF_1_2, "--tls-version=1.3"), "none for TLS 1.3")]:
        message = tactus("-n1", *options, server.url, code=2).stderr
        assert words in message and message.count("\n") == 1
    assert not server.connections
