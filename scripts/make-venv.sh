#!/bin/sh
# Makes .venv with the given Python. Debian leaves the part of venv that installs pip to a package.
set -eu
python=$1

"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Luduan needs Python 3.11 or later: make PYTHON=python3.11")'
if ! "$python" -c 'import ensurepip' 2>/dev/null && [ "$(id -u)" = 0 ]; then
    apt-get update -qq && apt-get install -qq -y python3-venv
fi
"$python" -m venv .venv
