/* The worklist of propagation: passes cuts along dimension maps until no wish changes. */
#include "passes/partition/factors.h"
#include "passes/partition/rule_calls.h"

struct Link {
    LinkKind kind;
    DimensionMap map;
    Wish **wishes;
    const RuleCall *call; /* in place of those two, for LINK_RULES */
    bool is_queued;
};

static void enqueue(Worklist *work, Link *link)
{
    LinkQueue *queue = link->kind == LINK_RULES   ? &work->rules
                       : link->kind == LINK_OTHER ? &work->other
                                                  : &work->simple;
    if (!link->is_queued)
        PUSH(work->wishes->numbering.arena, queue->links, link);
    link->is_queued = true;
}

void add_link(Worklist *work, LinkKind kind, DimensionMap map, Wish **wishes)
{
    Link *link = NEW(map.arena, Link);
    *link = (Link){kind, map, .wishes = wishes};
    for (int i = 0; i < map.tensor_count; i++) {
        PUSH(map.arena, wishes[i]->links, link);
        if (spread_digits(wishes[i]->spread))
            enqueue(work, link);
    }
}

void add_rule_link(Worklist *work, const RuleCall *call)
{
    Arena *arena = work->wishes->numbering.arena;
    Link *link = NEW(arena, Link);
    *link = (Link){LINK_RULES, .call = call};
    for (int i = 0; i < call->op->operand_count + call->op->result_count; i++)
        PUSH(arena, call->values[i]->links, link);
    enqueue(work, link);
}

static void enqueue_links(Worklist *work, const Wish *changed)
{
    for (int i = 0; i < changed->links.count; i++)
        enqueue(work, changed->links.at[i]);
}

static void extend(Worklist *work, Wish *wish, int dim, Digits wanted, bool allows_uneven)
{
    Digits *cuts = &wish->spread.dims[dim];
    if (!(wish->open_dims >> dim & 1) || common_prefix(*cuts, wanted) < cuts->count)
        return;
    const Numbering *numbering = &work->wishes->numbering;
    int64_t size = wish->type.dims[dim];
    Digits more =
        usable_prefix(numbering, digits_between(wanted, cuts->count, wanted.count),
                      spread_digits(wish->spread) | wish->barred,
                      allows_uneven && size > 1 ? ANY_SIZE : size / parts_of(numbering, *cuts));
    append_digits(cuts, more);
    if (more.count > 0)
        enqueue_links(work, wish);
}

void extend_wish(Worklist *work, Wish *wish, Spread wanted)
{
    for (int d = 0; d < wanted.rank; d++)
        extend(work, wish, d, wanted.dims[d], false);
}

void open_all_dims(Worklist *work, Wish *wish)
{
    if (wish->open_dims != UINT64_MAX)
        enqueue_links(work, wish);
    wish->open_dims = UINT64_MAX;
}

static bool has_factor(DimFactors factors, int factor)
{
    for (int k = 0; k < factors.count; k++)
        if (factors.at[k] == factor)
            return true;
    return false;
}

static void share_cuts(Worklist *work, const Link *link)
{
    const DimensionMap *map = &link->map;
    Spread *spreads = NEW_ARRAY(map->arena, Spread, map->tensor_count);
    for (int i = 0; i < map->tensor_count; i++)
        spreads[i] = link->wishes[i]->spread;
    Votes votes = count_votes(&work->wishes->numbering, map, spreads);
    for (int place = 0; place < votes.cut_count; place++)
        for (int i = 0; i < map->tensor_count; i++)
            for (int d = 0; d < map->types[i].rank; d++)
                if (has_factor(map->dims[i][d], votes.ranking[place]))
                    extend(
                        work, link->wishes[i], d,
                        dimension_cuts(&work->wishes->numbering, map, votes.cuts, map->dims[i][d]),
                        map->allows_uneven);
}

static void share_unreduced(Worklist *work, const Link *link)
{
    DigitSet unreduced = 0;
    for (int i = 0; i < link->map.tensor_count && !unreduced; i++)
        unreduced = link->wishes[i]->spread.unreduced;
    DigitSet clashes = clashing(&work->wishes->numbering, unreduced);
    for (int i = 0; i < link->map.tensor_count && unreduced; i++) {
        Wish *wish = link->wishes[i];
        if (wish->may_be_unreduced && !wish->spread.unreduced &&
            !(clashes & (spread_digits(wish->spread) | wish->barred))) {
            wish->spread.unreduced = unreduced;
            enqueue_links(work, wish);
        }
    }
}

static Link *dequeue(LinkQueue *queue)
{
    return queue->next < queue->links.count ? queue->links.at[queue->next++] : NULL;
}

void settle_links(Worklist *work)
{
    for (;;) {
        Link *link = dequeue(&work->simple);
        link = link ? link : dequeue(&work->other);
        link = link ? link : dequeue(&work->rules);
        if (!link)
            return;
        /* It still counts as queued, since its own changes give it nothing new. */
        if (link->kind == LINK_EQUAL)
            share_unreduced(work, link);
        if (link->kind == LINK_RULES)
            propagate_by_rules(work, link->call);
        else
            share_cuts(work, link);
        link->is_queued = false;
    }
}
