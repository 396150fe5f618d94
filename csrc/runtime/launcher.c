#include "runtime/launcher.h"

#include <stdlib.h>

#include "common/support.h"

static int learnt_rank = -1;
static int learnt_local_ranks = 1;

/* Of torchrun, Open MPI, and MPICH or srun. They are not ours, so a bad value is no error. */
static int first_number(const char *const variables[3], int otherwise)
{
    for (int i = 0; i < 3; i++) {
        const char *text = getenv(variables[i]);
        char *end = NULL;
        const long number = text ? strtol(text, &end, 10) : -1;
        if (number >= 0 && number <= INT32_MAX && end != text)
            return (int)number;
    }
    return otherwise;
}

int launcher_rank(void)
{
    return first_number((const char *[]){"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK"}, learnt_rank);
}

int launcher_job_ranks(void)
{
    return first_number((const char *[]){"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}, 0);
}

int launcher_local_ranks(void)
{
    static const char *const VARIABLES[] = {"LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE",
                                            "MPI_LOCALNRANKS"};
    return (int)max_i64(first_number(VARIABLES, 1), learnt_local_ranks);
}

bool launcher_learn(int rank, int local_ranks)
{
    learnt_rank = learnt_rank < 0 ? rank : learnt_rank;
    const bool rises = local_ranks > launcher_local_ranks();
    learnt_local_ranks = rises ? local_ranks : learnt_local_ranks;
    return rises;
}
