/* What torchrun, mpirun or srun says about this process, in its environment. */
#pragma once

#include <stdbool.h>

/* Its rank in the whole job, or -1. */
int launcher_rank(void);
/* The ranks of the whole job, or 0. */
int launcher_job_ranks(void);
/* The ranks on this machine, at least 1. */
int launcher_local_ranks(void);

/* Where no launcher speaks, communicators do: the first gives the rank, and the one with most
 * processes on this machine gives their number. Returns whether that number rose. */
bool launcher_learn(int rank, int local_ranks);
