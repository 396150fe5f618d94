#include "engine/matrix.h"

#include <stdlib.h>

#include "engine/block.h"
#include "engine/nontemporal.h"

Matrix matrix_at(const Tensor *tensor, int64_t position)
{
    const int rows = tensor->shape.rank - 2;
    const int64_t *dims = tensor->shape.dims;
    int64_t offset = 0;
    for (int axis = rows - 1; position > 0; position /= dims[axis--])
        offset += position % dims[axis] * tensor->strides[axis];
    /* The stride of an axis of extent 1 is arbitrary. */
    return (Matrix){offset ? tensor->data + offset * dtype_size(tensor->dtype) : tensor->data,
                    tensor->dtype,
                    dims[rows],
                    dims[rows + 1],
                    dims[rows] == 1 ? 1 : tensor->strides[rows],
                    dims[rows + 1] == 1 ? 1 : tensor->strides[rows + 1]};
}

bool matrix_is_ready(Matrix m, aclDataType compute_dtype)
{
    return m.dtype == compute_dtype &&
           (matrix_has_dense_rows(m) || matrix_has_dense_rows(matrix_transposed(m)));
}

Matrix matrix_load(Matrix m, const Conversion *to_compute_dtype, aclDataType compute_dtype,
                   void *buffer)
{
    if (matrix_is_ready(m, compute_dtype))
        return m;
    const Matrix packed =
        llabs(m.row_step) < llabs(m.column_step)
            ? matrix_transposed(matrix_dense(buffer, compute_dtype, m.columns, m.rows))
            : matrix_dense(buffer, compute_dtype, m.rows, m.columns);
    matrix_read(packed, to_compute_dtype, m);
    return packed;
}

/* Visits `m` in the order in which the elements of `packed` lie. */
static void start_like(Cursor *cursor, Matrix m, const Conversion *conversion, Matrix packed)
{
    if (packed.column_step != 1)
        m = matrix_transposed(m);
    const Tensor view = {.data = m.data,
                         .dtype = m.dtype,
                         .shape = {2, {m.rows, m.columns}},
                         .strides = {m.row_step, m.column_step}};
    cursor_start(cursor, &view, conversion, 0);
}

void matrix_read(Matrix packed, const Conversion *conversion, Matrix from)
{
    Cursor cursor;
    start_like(&cursor, from, conversion, packed);
    block_read(&cursor, packed.data, dtype_size(packed.dtype), from.rows * from.columns);
}

void matrix_write(Matrix to, const Conversion *conversion, Matrix packed)
{
    Cursor cursor;
    start_like(&cursor, to, conversion, packed);
    block_write(&cursor, packed.data, dtype_size(packed.dtype), to.rows * to.columns);
    if (to.rows * to.columns * dtype_size(to.dtype) >= NONTEMPORAL_SIZE)
        nontemporal_fence();
}
