"""A real nginx, with all its files in one folder."""

import os
import shutil

from .process import Process, free_port, wait_until

CONFIG = """
load_module /usr/lib/nginx/modules/ngx_http_echo_module.so;
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 2048; }}
http {{
    client_body_temp_path temp;
    proxy_temp_path temp;
    fastcgi_temp_path temp;
    uwsgi_temp_path temp;
    scgi_temp_path temp;
    log_format test '{log_format}';
    access_log access.log test;
    ssl_certificate {certificates.server_cert};
    ssl_certificate_key {certificates.server_key};
    ssl_client_certificate {certificates.ca};
    {http}
    server {{
        listen 127.0.0.1:{port} backlog=2048 {listen};
        listen 127.0.0.1:{tls_port} backlog=2048 ssl {listen};
        {server}
    }}
}}
"""


class Nginx(Process):
    """One server, with the echo module, at `url` and `tls_url` (`port`, `tls_port`).

    `server` and `http` are directives for those blocks; `listen` is added to both listen lines, as
    in listen="http2". Relative paths are in `folder`.
    """

    def __init__(self, folder, certificates, server='location / { return 200 "ok"; }', *, http="",
                 listen="", protocols="TLSv1.2 TLSv1.3",
                 log_format="$connection $status $request"):
        self.folder, self.port, self.tls_port = folder, free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.tls_url = f"https://127.0.0.1:{self.tls_port}"
        (folder / "nginx.conf").write_text(CONFIG.format(
            certificates=certificates, http=http, listen=listen, log_format=log_format,
            server=f"ssl_protocols {protocols};\n{server}", port=self.port, tls_port=self.tls_port))
        program = shutil.which("nginx", path=os.environ["PATH"] + ":/usr/sbin") or "nginx"
        super().__init__(program, "-p", folder, "-c", "nginx.conf", "-e", "stderr")
        # It writes this file once it listens; a probe would be a connection in its counts.
        wait_until(lambda: (folder / "nginx.pid").exists() or not self.running, "nginx")
        assert self.running, self.stderr

    def access_log(self):
        """Stops nginx, so that the log is whole, and returns its lines."""
        self.stop()
        return (self.folder / "access.log").read_text().splitlines()
