#!/usr/bin/env bash
# tests/sanitize.sh address|thread
# Installs the project, built with that sanitizer, in an environment of its own, and tests it.
set -euo pipefail
cd "$(dirname "$0")/.."
case ${1:-} in
address) sanitizers=address,undefined runtime=libasan.so ;;
thread) sanitizers=thread runtime=libtsan.so ;;
*) echo "Usage: $0 address|thread" >&2 && exit 2 ;;
esac
folder=$PWD/build/$1

# It borrows every other package from the environment that we are run in.
packages='import sysconfig; print(sysconfig.get_path("purelib"))'
python -m venv --without-pip "$folder/venv"
python=$folder/venv/bin/python
python -c "$packages" >"$("$python" -c "$packages")/borrowed.pth"
"$python" -m pip install --quiet --disable-pip-version-check --no-deps --no-build-isolation \
    --ignore-installed -Cbuild-dir="$folder/cmake" -Cinstall.strip=false \
    -Ccmake.define.ACLNN_C_TESTS=ON -Ccmake.define.ACLNN_SANITIZE=$sanitizers .

export TSAN_OPTIONS="halt_on_error=1 suppressions='$PWD/tests/tsan.supp'"
ctest --test-dir "$folder/cmake" --output-on-failure --parallel "$(nproc)"

# Python itself is not sanitized: the runtime must be loaded first, and its leaks are not ours.
# Nor can TSan follow the threads of PyTorch and OpenBLAS, so they get none.
sanitized_pytest() {
    LD_PRELOAD="$(cc -print-file-name=$runtime) $(c++ -print-file-name=libstdc++.so)" \
        ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:quarantine_size_mb=32 \
        UBSAN_OPTIONS=print_stacktrace=1 OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 ACLNN_SHIM_THREADS=4 \
        "$python" -m pytest -q -n auto --capture=sys "$@"
}

if [ "$1" = address ]; then
    # Left out: small stacks, which sanitized frames do not fit; a program with a bare environment;
    # and for time, two kinds of test whose kernels test_every_operator.py runs too.
    sanitized_pytest tests/operators tests/core/test_{casts,engine,fusion,vector}.py \
        -k 'not (planner_threads or after_set_env or test_contracts or _accuracy.py)'
else
    # Left out: instruction sets that this build lacks; and for time, variants that share their work
    # among threads as their plain operator does.
    sanitized_pytest tests/operators tests/core/test_engine.py \
        -k '(large or thread) and not (planner or avx or test_large_cases and (Inplace or Foreach))'
fi
