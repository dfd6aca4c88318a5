/* What is known of the values of a program with symbolic shapes, while it is being translated. In
 * any other program, no value is known. */
#ifndef SPRAT_READER_TRANSLATE_SIZES_H
#define SPRAT_READER_TRANSLATE_SIZES_H

#include "reader/translate/translation.h"

/* Returns the elements of a value of `function`, or NULL if they are not known. */
const int64_t *known_numbers(const FunctionInstance *function, const Value *value);
void set_known(Arena *arena, FunctionInstance *function, const Value *value,
               const int64_t *numbers);

/* The same for a value of the current function. The second fails if it is not known. */
bool find_known(const Translation *t, const Value *value, Ints *numbers);
Ints require_known(const Translation *t, const Value *value);

/* Fills in a symbolic type from the value `shape`, which may be NULL. Fails if that is not
 * known. */
TensorType resolved_type(const Translation *t, TensorType declared, const Value *shape);

/* Works out what it can of the ops of the current block, from the one at `first` on. */
void fold_ops_from(Translation *t, int first);

/* Replaces each of the values that is a known scalar by a constant. */
void use_known_scalars(Translation *t, Value **values, int count);

#endif
