/* Fuzzes the texts that lay out devices: replica groups, permute pairs and HLO's shardings. */
#include "fuzz.h"
#include "reader/sharding/shardings.h"
#include "tables/replica_groups.h"

static void check_groups(Arena *arena, void *text)
{
    ReplicaGroups groups = replica_groups_parse(arena, text);
    const char *canonical = replica_groups_text(arena, &groups);
    const int64_t *devices = replica_groups_devices(arena, &groups);
    ReplicaGroups parsed = replica_groups_parse(arena, canonical);
    ReplicaGroups listed =
        replica_groups_from_list(arena, groups.group_count, groups.group_size, devices);
    CHECK(strcmp(replica_groups_text(arena, &parsed), canonical) == 0);
    CHECK(strcmp(replica_groups_text(arena, &listed), canonical) == 0);
    CHECK(replica_groups_reach(&groups) <= MAX_DEVICES);
}

static void check_pairs(Arena *arena, void *text)
{
    ReplicaGroups pairs = permute_pairs_parse(arena, text);
    ReplicaGroups again = permute_pairs_parse(arena, replica_groups_text(arena, &pairs));
    CHECK(again.group_count == pairs.group_count);
    CHECK(memcmp(again.listed, pairs.listed, pairs.group_count * sizeof(int64_t[2])) == 0);
    CHECK(permute_pattern_of(&again) == permute_pattern_of(&pairs));
}

enum { DEVICES = 12 };

static void check_shardings(Arena *arena, void *text)
{
    MlirModule mlir = {.arena = arena};
    Shardings shardings = parse_hlo_shardings(&(Devices){&mlir, .count = DEVICES}, text);
    for (int i = 0; i < shardings.count; i++) {
        const MeshSharding *sharding = shardings.at[i];
        int tiles = 1;
        for (int d = 0; d < sharding->rank; d++)
            for (int a = 0; a < sharding->dims[d].count; a++) {
                MeshAxis axis = sharding->dims[d].at[a];
                CHECK(DEVICES % (axis.stride * axis.size) == 0);
                tiles *= axis.size;
            }
        CHECK(DEVICES % tiles == 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    accepted(arena_run(check_groups, text));
    accepted(arena_run(check_pairs, text));
    accepted(arena_run(check_shardings, text));
    free(text);
    return 0;
}
