"""HTTP/3 servers. Each has `path`'s file of `body_bytes`, and all but ngtcp2's speak HTTP/2 too."""

import json
import subprocess
from pathlib import Path

from .network import SERVER_ADDRESS
from .processes import Command, find, make_certificate
from .servers import Server


def _files(folder: Path, body_bytes: int) -> Path:
    root = folder / "quic"
    root.mkdir(exist_ok=True)
    (root / "file").write_bytes(b"3" * body_bytes)
    return root


def nginx_has_http3() -> bool:
    return "http_v3" in subprocess.run([find("nginx"), "-V"], capture_output=True, text=True).stderr


def nginx(body_bytes: int, streams: int = 128, on_veth: bool = False) -> Server:
    def command(port: int, folder: Path) -> Command:
        cert, key = make_certificate(folder)
        address = f"{SERVER_ADDRESS if on_veth else '127.0.0.1'}:{port}"
        temporary = (f"{kind}_temp_path temp;"
                     for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        answer = (f"return 200 {'3' * body_bytes};" if body_bytes < 1000
                  else f"root {_files(folder, body_bytes)};")
        (folder / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid nginx.pid;
            events {{ worker_connections 65536; }}
            http {{
                {" ".join(temporary)}
                access_log off; keepalive_requests 1000000000; open_file_cache max=10;
                ssl_certificate {cert}; ssl_certificate_key {key}; ssl_protocols TLSv1.3;
                http2 on; quic_gso on; http3_max_concurrent_streams {streams};
                server {{
                    listen {address} quic rcvbuf=4m sndbuf=4m; listen {address} ssl;
                    location / {{ {answer} }}
                }}
            }}""")
        return ["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    return Server(command, "https", "/file", on_veth, on_udp=True)


def caddy(body: str, on_veth: bool = False) -> Server:
    """The body may have caddy's placeholders."""
    def command(port: int, folder: Path) -> Command:
        cert, key = make_certificate(folder)
        (folder / "caddy.json").write_text(json.dumps({
            "admin": {"disabled": True, "config": {"persist": False}},
            "storage": {"module": "file_system", "root": str(folder)},
            "apps": {
                "tls": {"certificates": {"load_files": [
                    {"certificate": str(cert), "key": str(key), "tags": ["own"]}]}},
                "http": {"servers": {"only": {
                    "listen": [f"{SERVER_ADDRESS if on_veth else '127.0.0.1'}:{port}"],
                    "automatic_https": {"disable": True},
                    "tls_connection_policies": [{"certificate_selection": {"any_tag": ["own"]}}],
                    "routes": [{"handle": [{"handler": "static_response", "body": body}]}]}}}}}))
        return ["caddy", "run", "--config", folder / "caddy.json"]
    return Server(command, "https", "/file", on_veth, on_udp=True)


def ngtcp2(body_bytes: int, streams: int) -> Server:
    def command(port: int, folder: Path) -> Command:
        cert, key = make_certificate(folder)
        return ["gtlsserver", "-q", "-d", _files(folder, body_bytes),
                f"--max-streams-bidi={streams}", "127.0.0.1", port, key, cert]
    return Server(command, "https", "/file", on_udp=True)
