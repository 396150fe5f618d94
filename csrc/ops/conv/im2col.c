#include "ops/conv/columns.h"
#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plan/product.h"
#include "plan/window.h"
#include "plans/conv.h"

enum { IMAGES, COLUMNS };

typedef struct {
    Window window;
    void (*move)(void *columns, const Patch *patch, int size);
    int64_t planes;
    int64_t per_plane; /* elements of the columns */
} Program;

static void move_planes(const Job *job, int64_t begin, int64_t end)
{
    const Program *program = job->params;
    const int size = dtype_size(job->operands[COLUMNS].dtype);
    const Window *window = &program->window;
    const Patch patch = {.window = window,
                         .planes = job->operands[IMAGES].data +
                                   begin * WINDOW_PRODUCT(window, input) * size,
                         .images = 1,
                         .channels = end - begin,
                         .positions = {0, WINDOW_PRODUCT(window, output)}};
    program->move(job->operands[COLUMNS].data + begin * program->per_plane * size, &patch, size);
}

static void run_planes(const Job *job)
{
    const Program *program = job->params;
    parallel_for(job, program->planes, rows_per_piece(program->per_plane), move_planes);
}

/* Gives the shape of the columns of such images. */
static aclnnStatus check_columns(const Shape *images, WindowArrays arrays, Program *program,
                                 Shape *shape)
{
    Window *window = &program->window;
    *window = window_over(images, 2);
    TRY(check_window(arrays, 2, window));
    TRY(check_window_fits(window, false));
    const int channel = images->rank - 3;
    const Shape axes = {5,
                        {channel ? images->dims[0] : 1, images->dims[channel],
                         WINDOW_PRODUCT(window, size), window->axes[1].output,
                         window->axes[2].output}};
    TRY(check_size("The matrix of columns", &axes));
    *shape = (Shape){channel + 2, {images->dims[0]}};
    shape->dims[channel] = axes.dims[1] * axes.dims[2];
    shape->dims[channel + 1] = axes.dims[3] * axes.dims[4];
    program->planes = axes.dims[0] * axes.dims[1];
    program->per_plane = axes.dims[2] * shape->dims[channel + 1];
    return ACLNN_SUCCESS;
}

aclnnStatus plan_im2col(Plan *plan, const Im2colArgs *args)
{
    const WindowArrays arrays = {args->kernelSize, args->stride, args->padding, args->dilation};
    const aclDataType dtype = args->self->dtype;
    Program program = {.move = ISA_PICK(column_kernels)->im2col};
    Shape shape;
    Tensor images;
    Tensor columns;
    TRY(check_rank(args->self, 3, 4));
    TRY(check_channels_first(args->self, false));
    TRY(check_columns(&args->self->shape, arrays, &program, &shape));
    TRY(plan_output(plan, args->out, &shape, dtype));
    if (tensor_count(args->self) == 0)
        return plan_fill(plan, 0, args->out);
    TRY(plan_dense(plan, args->self, dtype, &images));
    TRY(plan_result(plan, args->out, dtype, &columns));
    TRY(plan_step(
        plan, &(StepSpec){run_planes, PARAMS(program), USES(READS(&images), WRITES(&columns))}));
    return plan_copy(plan, &columns, args->out);
}

aclnnStatus plan_im2col_backward(Plan *plan, const Im2colBackwardArgs *args)
{
    const WindowArrays arrays = {args->kernelSize, args->stride, args->padding, args->dilation};
    const Tensor *grad = args->gradOutput;
    const int channel = grad->shape.rank - 2;
    Program program = {.move = ISA_PICK(column_kernels)->col2im};
    Shape shape = grad->shape;
    Shape expected;
    int64_t kernel[2];
    TRY(check_rank(grad, 2, 3));
    TRY(check_int_array("kernelSize", args->kernelSize, 2, 1, kernel));
    TRY(check_int_array("inputSize", args->inputSize, 2, 0, shape.dims + channel + 1));
    shape.rank++;
    shape.dims[channel] /= kernel[0] * kernel[1];
    TRY(check_columns(&shape, arrays, &program, &expected));
    TRY(check_same_shape(grad, &expected));
    TRY(plan_output(plan, args->out, &shape, grad->dtype));
    if (tensor_count(args->out) == 0)
        return ACLNN_SUCCESS;
    Tensor images;
    Tensor columns;
    TRY(plan_scratch(plan, &grad->shape, product_compute_dtype(grad->dtype), &columns));
    TRY(plan_copy(plan, grad, &columns));
    TRY(plan_result(plan, args->out, columns.dtype, &images));
    TRY(plan_fill(plan, 0, &images));
    TRY(plan_step(
        plan, &(StepSpec){run_planes, PARAMS(program), USES(UPDATES(&images), UPDATES(&columns))}));
    return plan_copy(plan, &images, args->out);
}
