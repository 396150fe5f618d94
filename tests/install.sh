#!/usr/bin/env bash
# Installs the committed project outside the checkout, and runs a probe on each install.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cp "$checkout/examples/report1_phases_disagree.c" probe.c
python -m venv env
pip() { env/bin/pip --quiet --disable-pip-version-check "$@"; }

install_and_probe() {
    pip install "$@"
    env/bin/aclnn run probe.c | grep -q 'rule padding-negative'
    env/bin/aclnn check Cosh >/dev/null
    pip uninstall --yes aclnn-py
    echo "Installed from ${1%%:*}, it runs a probe."
}

python -m build --quiet --sdist --outdir . "$checkout" >/dev/null
started=$SECONDS
pip wheel --no-deps ./*.tar.gz # as `pip install` of the sdist does, but it keeps the wheel
echo "The sdist built into a wheel in $((SECONDS - started))s."
install_and_probe ./*.whl
install_and_probe "git+file://$checkout" -Ccmake.build-type=Debug # compiles sooner
