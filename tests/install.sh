#!/usr/bin/env bash
# Installs the project outside the checkout in two ways, and tests each install.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cp "$checkout/examples/report1_phases_disagree.c" probe.c
sed -n '/^```python/,/^```$/{/^```/!p}' "$checkout/README.md" >readme.py

pip_in() { "$1/bin/python" -m pip install --quiet --disable-pip-version-check "${@:2}"; }

# The newest for which all that we need has wheels.
make_newest_python() {
    for version in 3.15 3.14 3.13; do
        rm -rf "$1"
        micromamba create --quiet --yes --prefix "$scratch/$1" --channel conda-forge \
            "python=$version" pip &&
            pip_in "$1" --dry-run --only-binary :all: "$2" pytest && return
    done
}

"$checkout/packaging/wheel.sh" "$(uname -m)" "$scratch" >/dev/null
make_newest_python newest ./*.whl
started=$SECONDS
PATH=/nonexistent pip_in newest --only-binary :all: ./*.whl
echo "The wheel installed on $(newest/bin/python -V) in $((SECONDS - started))s, with no compiler."
PATH=/nonexistent newest/bin/python readme.py
PATH=/nonexistent newest/bin/aclnn check Cosh Mm >/dev/null
newest/bin/aclnn run probe.c | grep -q 'rule padding-negative'
pip_in newest pytest
newest/bin/python -m pytest -q "$checkout"/tests/core/test_{executors,pyacl,repeated_calls,runtime}.py

python -m venv clang
CC=clang pip_in clang "git+file://$checkout"
clang/bin/aclnn run probe.c | grep -q 'rule padding-negative'
# The references of many operators need PyTorch, which the environment that we are run in has.
packages='import sysconfig; print(sysconfig.get_path("purelib"))'
python -c "$packages" >"$(clang/bin/python -c "$packages")/borrowed.pth"
clang/bin/aclnn check --level quick | tail -n 3
echo "Built with Clang from a git URL, every operator passes."
