/* Decodes a portable StableHLO artifact: MLIR bytecode in the dialects builtin, vhlo and sdy.
 *
 * container.c splits the bytes into tables. types.c, attributes.c, meshes.c and locations.c decode
 * the entries of those tables, op_layouts.c names an op and its attributes, and bodies.c decodes
 * the regions of a function. */
#ifndef SPRAT_READER_BYTECODE_BYTECODE_H
#define SPRAT_READER_BYTECODE_BYTECODE_H

#include "reader/mlir.h"

/* Reads the tables and lists the functions, and leaves the rest pending. The module points into
 * `artifact`. */
MlirModule *decode_bytecode(Arena *arena, Bytes artifact);

#endif
