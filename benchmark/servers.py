"""The servers that load is aimed at. Each function gives the command for a port and a folder."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .network import SERVER_ADDRESS, loopback, veth
from .processes import BUILD, TACTUS, Child, Command, free_port, make_certificate


@dataclass(frozen=True)
class Server:
    command: Callable[[int, Path], Command]
    scheme: str = "http"
    path: str = "/baseline11?a=1&b=2"
    on_veth: bool = False
    on_udp: bool = False


@contextlib.contextmanager
def serving(server: Server, client_cpu: int, server_cpu: int,
            folder: Path) -> Iterator[tuple[Child, str]]:
    """Gives the running server and its URL. The block runs on the client's host."""
    with veth(client_cpu, server_cpu) if server.on_veth else loopback() as (client, host):
        port = free_port()
        with host.entered():
            process = Child(server.command(port, folder), server_cpu)
        with process, client.entered():
            process.await_port(host.address, port, server.on_udp)
            yield process, f"{server.scheme}://{host.address}:{port}{server.path}"


def _address(on_veth: bool) -> str:
    return SERVER_ADDRESS if on_veth else "127.0.0.1"


def floor(body_bytes: int = 1, connection: str = "keep-alive", on_veth: bool = False) -> Server:
    return Server(
        lambda port, _: [BUILD / "floor_server", _address(on_veth), port, body_bytes, connection],
        on_veth=on_veth)


def packet_floor(connection: str = "keep-alive") -> Server:
    """It answers on every port, and once for each segment, so it is of no use for a pipeline."""
    return Server(lambda *_: [BUILD / "packet_floor", connection], on_veth=True)


def reference(scheme: str, path: str, on_veth: bool = False) -> Server:
    used, unused = ("--tls-port", "--port") if scheme == "https" else ("--port", "--tls-port")
    return Server(lambda port, _: [TACTUS, "serve", "-t1", "--bind", _address(on_veth), used, port,
                                   unused, "off"], scheme, path, on_veth)


def _nginx(listen: str, locations: str, path: str) -> Server:
    """Over TLS 1.3."""
    def command(port: int, folder: Path) -> Command:
        cert, key = make_certificate(folder)
        temporary = (f"{kind}_temp_path temp;"
                     for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (folder / "nginx.conf").write_text(f"""
            load_module /usr/lib/nginx/modules/ngx_http_echo_module.so;
            daemon off; master_process off; pid nginx.pid;
            events {{ worker_connections 4096; }}
            http {{
                {" ".join(temporary)}
                access_log off; keepalive_requests 1000000000; client_body_buffer_size 64k;
                ssl_certificate {cert}; ssl_certificate_key {key}; ssl_protocols TLSv1.3;
                server {{
                    listen 127.0.0.1:{port} ssl backlog=4096 {listen};
                    {locations}
                }}
            }}""")
        return ["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    return Server(command, "https", path)


def nginx_echo(listen: str = "") -> Server:
    """`listen` may be "http2"."""
    return _nginx(listen, "location / { echo_read_request_body; echo_request_body; }", "/echo")


def nginx_grpc_echo() -> Server:
    """Answers any gRPC call with its own messages."""
    return _nginx("http2", """
        location / {
            default_type application/grpc; add_trailer grpc-status 0;
            echo_read_request_body; echo_request_body;
        }""", "")


def nginx_sessions() -> Server:
    """/login sets a new cookie, and redirects to /session, which gives its value as a token.
    /orders refuses a token that is not the cookie's.
    """
    return _nginx("", """
        absolute_redirect off;
        location = /login { add_header Set-Cookie session=$request_id; return 303 /session; }
        location = /session {
            if ($cookie_session = "") { return 401; }
            return 200 '{"token": "$cookie_session"}';
        }
        location = /orders {
            if ($arg_token != $cookie_session) { return 403; }
            return 200;
        }""", "")


def h2o() -> Server:
    """HTTP/1.1 and HTTP/2 on one port, and the fastest HTTP/2 server that Debian has."""
    def command(port: int, folder: Path) -> Command:
        root = folder / "h2o"
        root.mkdir(exist_ok=True)
        (root / "three").write_text("3")
        folder.chmod(0o711)  # started by root, it serves as nobody
        (folder / "h2o.conf").write_text(
            f"listen: {{host: 127.0.0.1, port: {port}}}\n"
            "num-threads: 1\n"
            f"hosts: {{default: {{paths: {{/: {{file.dir: {root}}}}}}}}}\n")
        return ["h2o", "-c", folder / "h2o.conf"]
    return Server(command, path="/three")
