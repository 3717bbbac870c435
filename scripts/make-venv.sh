#!/bin/sh
# Makes .venv with the given Python.
set -eu
python=$1

"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Luduan needs Python 3.11 or later: make PYTHON=python3.11" or 0)'
if "$python" -c 'import ensurepip' 2>/dev/null; then
    exec "$python" -m venv .venv
fi
# Debian leaves the part of venv that installs pip to a package. pip's wheel can install itself.
scripts/unpack-packages.sh python3-pip-whl
"$python" -m venv --without-pip .venv
for wheel in .local/root/usr/share/python-wheels/pip-*.whl; do
    .venv/bin/python "$wheel/pip" install --quiet --no-index "$wheel"
done
