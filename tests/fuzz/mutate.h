/* Changes an artifact so that it is likely to be a program still. */
#ifndef SPRAT_TESTS_MUTATE_H
#define SPRAT_TESTS_MUTATE_H

#include "base/bytes.h"
#include "base/error.h"

/* libFuzzer calls the first, if there is one, and supplies the second. Each returns the new size.
 */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

/* The bytes of `choices`, in the artifact's preamble, are often changed too. */
size_t mutate_artifact(uint8_t *data, size_t size, size_t room, unsigned seed, Bytes choices);

/* Takes the error that the last input met, or NULL. */
void note_outcome(Error *refusal);

#endif
