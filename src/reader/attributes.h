/* Decodes the types and attributes of the builtin and vhlo dialects, each when it is first needed.
 * Both are named by their index in the file. One of another kind than asked for ends the compile.
 */
#ifndef SPRAT_READER_ATTRIBUTES_H
#define SPRAT_READER_ATTRIBUTES_H

#include "reader/bytecode.h"

/* The longest list of numbers is the padding of a window: a pair for each dimension. */
enum { MAX_NUMBERS = 2 * MAX_RANK };

typedef struct {
    const Location *location;
    Ints numbers;
    const uint8_t *bools;
} DecodedAttribute;

typedef struct {
    Bytecode *file;
    TensorType *types; /* `dims` is NULL until the type is decoded */
    DecodedAttribute *attributes;
    bool has_symbolic_shapes;
} Decoder;

typedef struct {
    int argument_count, result_count;
    TensorType *arguments, *results;
} FunctionType;

typedef struct {
    TensorType type;
    const void *data;
    bool is_splat; /* `data` holds one element, which stands for all */
} TensorAttribute;

Decoder new_decoder(Bytecode *file);

/* In a declared type, the size of a symbolic dimension, and then the count of elements too. */
enum { SYMBOLIC = -1 };

/* An array or a token. */
const TensorType *decode_type(Decoder *d, int type);
TensorType require_static(const Decoder *d, TensorType declared);
bool fits_declared(TensorType type, TensorType declared);
const char *declared_type_string(Arena *arena, TensorType declared);

/* Whether the type is a tuple, and if so its items, for take_type. */
bool decode_tuple_type(Decoder *d, int type, Run *items);

/* Counts one more value in a tuple, at any depth. Tuples may share their items, so a walk through
 * one needs this limit. */
void count_tuple_item(const Decoder *d, int *count);

/* With each tuple replaced by the arrays and tokens in it. */
FunctionType decode_function_type(Decoder *d, int attribute);
TensorAttribute decode_tensor(Decoder *d, int attribute);
TensorAttribute decode_float(Decoder *d, int attribute);  /* as a scalar */
TensorAttribute decode_scalar(Decoder *d, int attribute); /* any that IS_SCALAR */
const char *decode_string(Decoder *d, int attribute);
Bytes decode_sized_string(Decoder *d, int attribute);

typedef enum { IS_OTHER, IS_SCALAR, IS_TENSOR, IS_STRING, IS_DICTIONARY } AttributeClass;
AttributeClass attribute_class(Decoder *d, int attribute);

/* One of a custom call's `output_operand_aliases`. */
typedef struct {
    int64_t result, operand;
} AliasAttribute;
AliasAttribute decode_alias(Decoder *d, int attribute);

/* An integer, a boolean, an enumerator or a tensor of i64 or bool, as a list. */
Ints decode_numbers(Decoder *d, int attribute);
int64_t decode_number(Decoder *d, int attribute);

/* The elements of an array, for take_attribute. */
Run decode_array(Decoder *d, int attribute);

/* Each entry is a name and then a value, for take_attribute. */
Run decode_dictionary(Decoder *d, int attribute);

/* NO_ENTRY if the key is missing, or `dictionary` is NO_ENTRY. */
int find_attribute(Decoder *d, int dictionary, const char *key);

/* The string that a reference to a symbol holds; NO_ENTRY for any other attribute. */
int decode_symbol(Decoder *d, int attribute);

/* Returns the code of one of Shardy's attributes, and leaves the cursor at its fields. */
int open_sdy_attribute(Decoder *d, int attribute, Cursor *c);
Cursor open_sdy_expected(Decoder *d, int attribute, int code);

/* The name that a location gives, or "". */
const char *decode_location_name(Decoder *d, int attribute);

/* The innermost frame that has a file, or NULL. JAX leaves its own frames out. */
const Location *decode_location(Decoder *d, int attribute);

#endif
