from aclnn_py.testing import family, reference


@reference
def twice(x):
    return 2 * x


@family
def not_negative(g):
    for shape in g.shapes(max_rank=3):
        yield g.call(g.tensor(shape, 0, 9))
    yield g.call([4, -1]).faults()
