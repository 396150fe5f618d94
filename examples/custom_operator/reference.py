from aclnn_py.testing import reference


@reference
def my_softsign(x):
    return x / (1 + abs(x))
