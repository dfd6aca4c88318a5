/* Reads how the caller passes the entry's arguments and takes its results. */
#ifndef SPRAT_READER_SIGNATURE_H
#define SPRAT_READER_SIGNATURE_H

#include "reader/functions.h"
#include "reader/shardings.h"

/* Declares the entry, with the types of `arguments` unless that is NULL. They must fit. */
void declare_entry(FunctionTable *functions, SourceFunction *entry, const Port *arguments,
                   int count);

Signature read_signature(Decoder *decoder, const SourceFunction *entry);

/* For Module.port_shardings. */
const MeshSharding **read_port_shardings(Devices *devices, const SourceFunction *entry);

#endif
