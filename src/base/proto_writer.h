/* Writes protobuf messages in the wire format, with a `Text` as the buffer. */
#ifndef SPRAT_BASE_PROTO_WRITER_H
#define SPRAT_BASE_PROTO_WRITER_H

#include "base/protobuf.h"
#include "base/text.h"

void proto_write_raw(Text *to, Bytes bytes);
void proto_write_integer(Text *to, int id, int64_t value);
void proto_write_double(Text *to, int id, double value);
void proto_write_bytes(Text *to, int id, Bytes value);

/* What is written between these two is the field's value. */
int proto_begin(Text *to, int id);
void proto_end(Text *to, int begun);

Bytes proto_written(const Text *text);

#endif
