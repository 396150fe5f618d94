/* A treap: ordered by begin, and balanced by a hash of each node's address. */
#include "common/interval.h"

static uint64_t priority(const Interval *node)
{
    uint64_t hash = (uintptr_t)node * UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return hash ^ hash >> 32;
}

static int side_of(const Interval *node, const Interval *parent)
{
    if (node->begin != parent->begin)
        return node->begin > parent->begin;
    return (uintptr_t)node > (uintptr_t)parent;
}

static void widen_stripe(Stripe *stripe, const Stripe *other)
{
    stripe->period = stripe->period == other->period ? stripe->period : 0;
    stripe->low = min_i64(stripe->low, other->low);
    stripe->high = max_i64(stripe->high, other->high);
}

static void update_reach(Interval *node)
{
    node->reach = node->end;
    node->subtree_stripe = node->stripe;
    for (int side = 0; side < 2; side++) {
        const Interval *child = node->child[side];
        if (child && child->reach > node->reach)
            node->reach = child->reach;
        if (child && node->subtree_stripe.period)
            widen_stripe(&node->subtree_stripe, &child->subtree_stripe);
    }
}

static void lift_child(Interval **link, int side)
{
    Interval *parent = *link;
    Interval *child = parent->child[side];
    parent->child[side] = child->child[!side];
    child->child[!side] = parent;
    update_reach(parent);
    *link = child;
}

void interval_insert(Interval **root, Interval *node)
{
    if (!*root) {
        node->child[0] = node->child[1] = NULL;
        *root = node;
    } else {
        const int side = side_of(node, *root);
        interval_insert(&(*root)->child[side], node);
        if (priority((*root)->child[side]) > priority(*root))
            lift_child(root, side);
    }
    update_reach(*root);
}

void interval_remove(Interval **root, Interval *node)
{
    if (*root == node) {
        if (!node->child[0] || !node->child[1]) {
            *root = node->child[!node->child[0]];
            return;
        }
        lift_child(root, priority(node->child[1]) > priority(node->child[0]));
    }
    interval_remove(&(*root)->child[side_of(node, *root)], node);
    update_reach(*root);
}

Interval *interval_find(Interval *root, uintptr_t begin, uintptr_t end, IntervalFilter *accept,
                        void *context)
{
    for (Interval *node = root; node && node->reach > begin; node = node->child[1]) {
        Interval *earlier = interval_find(node->child[0], begin, end, accept, context);
        if (earlier || node->begin >= end)
            return earlier;
        if (node->end > begin && (!accept || accept(node, context)))
            return node;
    }
    return NULL;
}

typedef struct {
    const Footprint *bytes;
    IntervalFilter *accept;
    void *context;
    int64_t period; /* the latest one met, and the footprint's stripe in it */
    Stripe stripe;
} NearSearch;

static bool may_meet(NearSearch *search, const Stripe *stripe)
{
    if (stripe->period == 0)
        return true;
    if (search->period != stripe->period) {
        search->period = stripe->period;
        search->stripe = footprint_stripe(search->bytes, stripe->period);
    }
    return stripes_meet(&search->stripe, stripe);
}

static Interval *find_near(Interval *root, NearSearch *search)
{
    const Footprint *bytes = search->bytes;
    for (Interval *node = root;
         node && node->reach > bytes->begin && may_meet(search, &node->subtree_stripe);
         node = node->child[1]) {
        Interval *earlier = find_near(node->child[0], search);
        if (earlier || node->begin >= bytes->end)
            return earlier;
        if (node->end > bytes->begin && may_meet(search, &node->stripe) &&
            search->accept(node, search->context))
            return node;
    }
    return NULL;
}

Interval *interval_find_near(Interval *root, const Footprint *bytes, IntervalFilter *accept,
                             void *context)
{
    return root ? find_near(root, &(NearSearch){bytes, accept, context, 0, {0}}) : NULL;
}
