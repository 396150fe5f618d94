/* How many CPUs this process can keep busy. */
#pragma once

/* Its share, at least 1, if that many ranks run on this machine. */
int cores_for_each(int ranks);
/* The tightest quota of its control groups in whole CPUs, or INT_MAX. `root` stands for "/". */
int cores_quota(const char *root);
