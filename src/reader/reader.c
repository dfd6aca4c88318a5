/* Joins the two halves of the reader: see reader/mlir.h. */
#include "reader/reader.h"

#include "reader/bytecode/bytecode.h"
#include "reader/translate/module.h"

Module *read_artifact(Arena *arena, Bytes artifact, const Port *arguments, int argument_count)
{
    return translate_module(decode_bytecode(arena, artifact), arguments, argument_count);
}
