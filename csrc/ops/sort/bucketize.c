#include "plans/sort.h"

aclnnStatus plan_bucketize(Plan *plan, const BucketizeArgs *args)
{
    TRY(check_rank(args->boundaries, 1, 1));
    return plan_search_sorted(plan,
                              &(SearchSortedArgs){args->boundaries, args->self, args->outInt32,
                                                  args->right, NULL, args->out});
}
