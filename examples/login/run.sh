#!/bin/sh
# Logs the users in, then reads and writes as those users.
# Usage: run.sh BASE_URL [tactus options]
set -eu
here=$(dirname "$0")
url=${1:?usage: run.sh BASE_URL [tactus options]}
shift

umask 077 # the tokens are credentials
python3 "$here/login.py" "$url" "${USERS:-$here/users.csv}" >tokens.csv
exec "${TACTUS:-tactus}" --mix "$here/notes.http" --data tokens.csv "$@" "$url"
