/* Replica groups, which say who takes part in a collective, and their text.
 *
 * A fault is an invalid argument, and ends the arena's job. */
#ifndef SPRAT_TABLES_REPLICA_GROUPS_H
#define SPRAT_TABLES_REPLICA_GROUPS_H

#include "base/text.h"
#include "format/executable.h"

enum { MAX_IOTA_RANK = 16 }; /* of the canonical form, in which each dimension is at least 2 */

/* Groups of one size, in canonical form: two that list the same devices are equal. */
typedef struct {
    int group_count, group_size;
    /* The devices are 0, 1, 2... laid out in `dims` and transposed by `axes`, or else `listed`. */
    int rank;
    int64_t dims[MAX_IOTA_RANK], axes[MAX_IOTA_RANK];
    const int64_t *listed;
} ReplicaGroups;

/* The iota form or lists. The message of a fault points at it. */
ReplicaGroups replica_groups_parse(Arena *arena, const char *text);

/* `axes` has `rank` entries. */
ReplicaGroups replica_groups_from_iota(Arena *arena, int64_t group_count, int64_t group_size,
                                       int rank, const int64_t *dims, const int64_t *axes);
ReplicaGroups replica_groups_from_list(Arena *arena, int group_count, int group_size,
                                       const int64_t *devices);

const char *replica_groups_text(Arena *arena, const ReplicaGroups *groups);

/* Group by group. */
const int64_t *replica_groups_devices(Arena *arena, const ReplicaGroups *groups);

/* One more than the last device. */
int replica_groups_reach(const ReplicaGroups *groups);

/* The {source,target} pairs of a permute are listed groups of two, in order of source. */
typedef enum {
    PERMUTE_ONE_WAY,    /* no device both sends and receives */
    PERMUTE_MUTUAL,     /* each pair has its reverse */
    PERMUTE_NON_MUTUAL, /* any other */
    PERMUTE_PATTERN_COUNT,
} PermutePattern;

/* Lists are pairs. The iota form stands for a ring through all of its devices. */
ReplicaGroups permute_pairs_parse(Arena *arena, const char *text);
ReplicaGroups permute_pairs_from_list(Arena *arena, int pair_count, const int64_t *devices);

/* The pattern's usual pairs. The first two patterns need an even number of devices. */
ReplicaGroups permute_pairs_for(Arena *arena, PermutePattern pattern, int device_count);
PermutePattern permute_pattern_of(const ReplicaGroups *pairs);

#endif
