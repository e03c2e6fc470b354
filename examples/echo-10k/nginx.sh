#!/bin/sh
# An echo-10k entry: nginx with its echo module (Debian: nginx, libnginx-mod-http-echo).
#
#   tactus bench echo-10k -- examples/echo-10k/nginx.sh [PORT]
set -eu
port=${1:-8081}
module=${NGINX_ECHO_MODULE:-/usr/lib/nginx/modules/ngx_http_echo_module.so}
PATH=$PATH:/usr/sbin

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
trap 'exit 143' INT TERM
chmod 711 "$folder" # root's nginx runs its workers as another user
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=localhost \
    -keyout "$folder/key.pem" -out "$folder/cert.pem"

cat >"$folder/nginx.conf" <<END
load_module $module;
daemon off;
pid nginx.pid;
worker_processes $(nproc); # "auto" would count the generator's CPUs too
events { worker_connections 4096; }
http {
    access_log off;
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    server {
        listen 127.0.0.1:$port ssl backlog=4096 reuseport;
        ssl_protocols TLSv1.2 TLSv1.3;
        ssl_certificate cert.pem;
        ssl_certificate_key key.pem;
        keepalive_requests 1000000000;
        client_body_buffer_size 128k;
        location = /echo {
            default_type application/octet-stream;
            echo_read_request_body;
            echo_request_body;
        }
    }
}
END
nginx -p "$folder" -c nginx.conf -e stderr
