/* Decodes the module itself: its name, its attributes, and its list of functions and meshes. */
#include "reader/bytecode/bytecode.h"

#include <string.h>

#include "reader/bytecode/decoders.h"

static bool is_named(const Decoder *d, const OpHeader *op, Dialect dialect, const char *name)
{
    const OpName *op_name = &d->file.op_names[op->name];
    return op_name->dialect == dialect && strcmp(op_name->name, name) == 0;
}

static OpHeader take_module_header(const Decoder *d)
{
    enum { ONE_OP_AND_NO_ARGUMENTS = 1 << 1 };
    Cursor c = cursor_over(&d->file, d->file.ir);
    require_well_formed(&d->mlir, take_varint(&c) == ONE_OP_AND_NO_ARGUMENTS,
                        "it is not one module");
    OpHeader op = take_op_header(&c);
    require_well_formed(&d->mlir,
                        is_named(d, &op, DIALECT_BUILTIN, "module") && op.is_isolated &&
                            op.region_count == 1,
                        "it is not one module");
    return op;
}

/* The properties of a mesh are `mesh` and `sym_name`. */
static void list_mesh(Decoder *d, const OpHeader *op)
{
    Cursor c = open_properties(&d->file, op->properties);
    MlirNamedMesh named = {.mesh = attribute_at(d, take_attribute(&c))};
    named.name = (const char *)string_attribute(d, take_attribute(&c)).at;
    PUSH(d->mlir.arena, d->mlir.meshes, named);
}

/* Those of a function start with `arg_attrs`, `function_type`, `res_attrs` and `sym_name`. */
static void list_function(Decoder *d, const OpHeader *op)
{
    require_well_formed(&d->mlir, op->is_isolated && op->region_count == 1,
                        "a function does not have one body");
    Cursor c = open_properties(&d->file, op->properties);
    MlirFunction function = {.argument_attributes = attribute_at(d, take_attribute(&c))};
    function.type = attribute_at(d, take_attribute(&c));
    function.result_attributes = attribute_at(d, take_attribute(&c));
    function.name = (const char *)string_attribute(d, take_attribute(&c)).at;
    PUSH(d->mlir.arena, d->mlir.functions, function);
    PUSH(d->mlir.arena, d->bodies, op->region_bytes);
}

static void list_contents(Decoder *d, Cursor c)
{
    int count = take_region_header(&c).op_count;
    RESERVE(d->mlir.arena, d->mlir.functions, count);
    RESERVE(d->mlir.arena, d->bodies, count);
    for (int i = 0; i < count; i++) {
        OpHeader op = take_op_header(&c);
        if (is_named(d, &op, DIALECT_VHLO, "func_v1")) {
            list_function(d, &op);
        } else if (is_named(d, &op, DIALECT_SDY, "mesh") && op.region_count == 0) {
            list_mesh(d, &op);
        } else {
            d->mlir.current_op = &decode_op_name(d, op.name)->name;
            mlir_fail(&d->mlir, ERROR_INVALID_ARGUMENT,
                      "expected a function of a portable StableHLO artifact");
        }
    }
}

MlirModule *decode_bytecode(Arena *arena, Bytes artifact)
{
    static const PendingDecoder callbacks = {decode_type, decode_attribute, decode_body};
    Decoder *d = NEW(arena, Decoder);
    MlirModule *mlir = &d->mlir;
    mlir->arena = arena;
    mlir->decode = &callbacks;
    open_bytecode(&d->file, mlir, artifact);
    mlir->op_name_count = d->file.op_name_count;
    d->attributes = NEW_ARRAY(arena, MlirAttribute *, d->file.attribute_count);
    d->locations = NEW_ARRAY(arena, const Location *, d->file.attribute_count);
    d->names = NEW_ARRAY(arena, DecodedName *, d->file.op_name_count);
    d->properties = NEW_ARRAY(arena, DecodedProperties, d->file.properties_count);
    list_types(d);

    /* The module's first property is its name, which is optional. */
    OpHeader module = take_module_header(d);
    Cursor properties = open_properties(&d->file, module.properties);
    int name = take_optional_attribute(&properties);
    mlir->name = name == NO_ENTRY ? "main" : (const char *)string_attribute(d, name).at;
    mlir->dictionary = module.dictionary == NO_ENTRY ? NULL : attribute_at(d, module.dictionary);
    list_contents(d, module.region_bytes);
    return mlir;
}
