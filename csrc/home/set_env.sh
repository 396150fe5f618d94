# Source this from bash or zsh to build and run against aclnn-py. `aclnn env` prints the same.
ASCEND_HOME_PATH="$(cd "$(dirname "${BASH_SOURCE[0]:-$0}")" >/dev/null && pwd)"
export ASCEND_HOME_PATH
export ASCEND_HOME="$ASCEND_HOME_PATH"
export ASCEND_TOOLKIT_HOME="$ASCEND_HOME_PATH"
export ASCEND_OPP_PATH="$ASCEND_HOME_PATH/opp"
export LD_LIBRARY_PATH="$ASCEND_HOME_PATH/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
export PATH="$ASCEND_HOME_PATH/bin${PATH:+:$PATH}"
export PYTHONPATH="$ASCEND_HOME_PATH/python/site-packages${PYTHONPATH:+:$PYTHONPATH}"
export CMAKE_LIBRARY_PATH="$ASCEND_HOME_PATH/driver/lib64/driver${CMAKE_LIBRARY_PATH:+:$CMAKE_LIBRARY_PATH}"
# An idle OpenMP thread spins for milliseconds, on a core that our kernels need by then.
if [ -z "${GOMP_SPINCOUNT:-}${OMP_WAIT_POLICY:-}" ]; then
    export GOMP_SPINCOUNT=3000
fi
# The libraries find OpenBLAS and libzmq by themselves only if those are in the same site directory.
if [ -z "${ACLNN_SHIM_BLAS:-}" ] && [ ! -d "$ASCEND_HOME_PATH/lib64/../../../scipy_openblas32" ]; then
    ACLNN_SHIM_BLAS="$(python3 -c 'from aclnn_py._home import blas_environment
print(*blas_environment().values())' 2>/dev/null || true)"
    export ACLNN_SHIM_BLAS
fi
if [ -z "${ACLNN_SHIM_ZMQ:-}" ] && [ ! -d "$ASCEND_HOME_PATH/lib64/../../../pyzmq.libs" ]; then
    ACLNN_SHIM_ZMQ="$(python3 -c 'from aclnn_py._home import zmq_environment
print(*zmq_environment().values())' 2>/dev/null || true)"
    export ACLNN_SHIM_ZMQ
fi
