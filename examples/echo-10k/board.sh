#!/bin/sh
# Runs echo-10k against tactus serve, nginx and the Python entry, and ranks them.
#
#   examples/echo-10k/board.sh [FOLDER [options for tactus bench]]
#
# FOLDER (results/echo-10k) gets each result, board.md and board.html. PORT (8081) is where the
# servers listen, and TACTUS (build/tactus) is the program.
set -eu
here=$(dirname "$0")
tactus=${TACTUS:-$here/../../build/tactus}
port=${PORT:-8081}
folder=${1:-results/echo-10k}
[ $# -eq 0 ] || shift
mkdir -p "$folder"

url=https://localhost:$port
"$tactus" bench echo-10k "$url" "$@" -o "$folder/tactus-serve.json" \
    -- "$tactus" serve --port 0 --tls-port "$port"
"$tactus" bench echo-10k "$url" "$@" -o "$folder/nginx.json" -- "$here/nginx.sh" "$port"
"$tactus" bench echo-10k "$url" "$@" -o "$folder/python.json" -- "$here/server.py" "$port"

set -- "$folder/tactus-serve.json" "$folder/nginx.json" "$folder/python.json"
"$tactus" score "$@" -o "$folder/board.md"
"$tactus" score "$@" --html "$folder/board.html"
