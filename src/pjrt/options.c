/* The parts of XLA's CompileOptionsProto and DeviceAssignmentProto that Sprat uses. */
#include "pjrt/options.h"

#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"

/* Field numbers, by message. */
enum { OPTIONS_BUILD = 3 };
enum { BUILD_REPLICAS = 4, BUILD_PARTITIONS = 5, BUILD_ASSIGNMENT = 9 };
enum { ASSIGNMENT_REPLICAS = 1, ASSIGNMENT_PARTITIONS = 2, ASSIGNMENT_PARTITION = 3 };
enum { PARTITION_DEVICES = 1 };

Error *options_device(Bytes options, int64_t *device)
{
    ProtoValue build, replicas, partitions, assignment, partition, devices;
    if (!proto_find(options, OPTIONS_BUILD, &build) ||
        !proto_find(build.bytes, BUILD_REPLICAS, &replicas) ||
        !proto_find(build.bytes, BUILD_PARTITIONS, &partitions) ||
        !proto_find(build.bytes, BUILD_ASSIGNMENT, &assignment) ||
        !proto_find(assignment.bytes, ASSIGNMENT_PARTITION, &partition) ||
        !proto_find(partition.bytes, PARTITION_DEVICES, &devices))
        return errorf(ERROR_INVALID_ARGUMENT, "the compile options are malformed");
    if (replicas.number > 1 || partitions.number > 1)
        return errorf(ERROR_UNIMPLEMENTED,
                      "Sprat runs each program on one device for now, but this one is for %" PRIu64
                      " devices",
                      MAX(replicas.number, 1) * MAX(partitions.number, 1));
    uint64_t id = 0;
    if (proto_take_varint(&devices.bytes, &id))
        *device = (int64_t)id;
    return NULL;
}

size_t options_put_assignment(uint8_t to[ASSIGNMENT_BYTES], int device)
{
    enum { START = ASSIGNMENT_BYTES - PROTO_VARINT_BYTES };
    uint8_t id_size = (uint8_t)proto_put_varint(to + START, (uint64_t)device);
    const uint8_t fields[START / 2][2] = {
        {PROTO_VARINT_KEY(ASSIGNMENT_REPLICAS), 1},
        {PROTO_VARINT_KEY(ASSIGNMENT_PARTITIONS), 1},
        {PROTO_BYTES_KEY(ASSIGNMENT_PARTITION), 2 + id_size},
        {PROTO_BYTES_KEY(PARTITION_DEVICES), id_size},
    };
    memcpy(to, fields, sizeof fields);
    return START + id_size;
}
