/* Walks the regions of functions, and maps the artifact's numbered values to the tensor IR's. */
#include "reader/bodies.h"

#include "reader/translators.h"

/* Places in the stack of values. A region reserves places for all its values when it starts. */
typedef struct {
    int origin;      /* of the value that has the number 0 */
    int begin, next; /* of the current region's values, which end at the top of the stack */
    int depth;
} Scope;

typedef struct {
    Bytecode *file;
    Builder builder;
    Translation translation; /* reused by each op, once its regions are read */
    VEC(Value *) values;     /* NULL until defined */
    Scope scope;
    VEC(TensorType) argument_types;
} Walker;

static void read_ops(Walker *w, Cursor *c, int count);

static void define_value(Walker *w, Value *value)
{
    require_well_formed(w->file, w->scope.next < w->values.count, "a region has too many values");
    w->values.at[w->scope.next++] = value;
}

static void add_flattened(Walker *w, Value *value, int *item_count)
{
    if (!is_tuple(value)) {
        PUSH(w->file->arena, w->translation.operands, value);
        return;
    }
    for (int i = 0; i < value->op->operand_count; i++) {
        count_tuple_item(w->translation.decoder, item_count);
        add_flattened(w, value->op->operands[i], item_count);
    }
}

static void read_operands(Walker *w, const OpHeader *op, const OpRow *row)
{
    Translation *t = &w->translation;
    t->operands.count = 0;
    Cursor c = op->operands.cursor;
    for (int i = 0; i < op->operands.count; i++) {
        int number = checked_index(w->file, take_varint(&c), w->values.count - w->scope.origin);
        Value *value = w->values.at[w->scope.origin + number];
        require_well_formed(w->file, value, "a value is used before it is defined");
        if (!is_tuple(value) || row->form == FORM_ON_TUPLES)
            PUSH(w->file->arena, t->operands, value);
        else if (row->form == FORM_CALL || row->form == FORM_RETURN)
            add_flattened(w, value, &(int){0});
        else
            bytecode_fail(w->file, ERROR_UNIMPLEMENTED, "tuples as operands are not supported");
    }
}

static void count_ops(Walker *w, int count)
{
    FunctionTable *functions = w->translation.functions;
    if (count > MAX_OPS - functions->op_count)
        bytecode_fail(w->file, ERROR_RESOURCE_EXHAUSTED,
                      "the program has more than %d operations; roll its repeats into a loop",
                      MAX_OPS);
    functions->op_count += count;
}

/* Returns the scope to go back to. */
static Scope enter_region(Walker *w, const RegionHeader *region, bool isolated)
{
    Scope outer = w->scope;
    int begin = w->values.count;
    if (outer.depth > MAX_NESTING)
        bytecode_fail(w->file, ERROR_RESOURCE_EXHAUSTED, "regions nest more than %d deep",
                      MAX_NESTING);
    count_ops(w, region->op_count);
    require_well_formed(w->file, region->value_count <= (int)w->file->whole.size - begin,
                        "it has more values than bytes");
    w->scope = (Scope){isolated ? begin : outer.origin, begin, begin, outer.depth + 1};
    RESERVE(w->file->arena, w->values, begin + region->value_count);
    while (w->values.count < begin + region->value_count)
        w->values.at[w->values.count++] = NULL;
    return outer;
}

static void leave_region(Walker *w, Scope outer)
{
    require_well_formed(w->file, w->scope.next == w->values.count, "a region has too few values");
    w->values.count = w->scope.begin;
    w->scope = outer;
}

/* A builtin type is not checked here, but at the cast on the other side of Shardy's op. */
static void check_declared_type(Walker *w, const Value *value, int type)
{
    if (w->file->types[type].dialect == DIALECT_BUILTIN)
        return;
    TensorType declared = *decode_type(w->translation.decoder, type);
    if (!fits_declared(value->type, declared))
        bytecode_fail(w->file, ERROR_INVALID_ARGUMENT, "a value of type %s is declared as %s",
                      type_string(w->file->arena, value->type),
                      declared_type_string(w->file->arena, declared));
}

/* Values that are yet to be matched with their declared types. */
typedef struct {
    Value *const *at;
    int count, next;
} Pending;

/* The next value; or for the type of a tuple, one made of as many as it needs. */
static Value *take_declared(Walker *w, Pending *pending, int type, int *item_count)
{
    Decoder *decoder = w->translation.decoder;
    Run items;
    if (!decode_tuple_type(decoder, type, &items)) {
        if (!pending->at || pending->next == pending->count)
            fail_malformed(w->file, "too many values are declared");
        check_declared_type(w, pending->at[pending->next], type);
        return pending->at[pending->next++];
    }
    VEC(Value *) values = {0};
    for (int i = 0; i < items.count; i++) {
        count_tuple_item(decoder, item_count);
        Value *item = take_declared(w, pending, take_type(&items.cursor), item_count);
        PUSH(w->file->arena, values, item);
    }
    return new_tuple(w->file->arena, values.count, values.at);
}

static void define_declared(Walker *w, Pending pending, Run types, int take(Cursor *))
{
    for (int i = 0; i < types.count; i++)
        define_value(w, take_declared(w, &pending, take(&types.cursor), &(int){0}));
    require_well_formed(w->file, pending.next == pending.count, "too few values are declared");
}

/* Reads a region whose arguments are the translation's operands. Its yields take their place. */
static void read_region_in_place(Walker *w, Cursor *c, RegionHeader region, bool isolated)
{
    const Translation *t = &w->translation;
    Scope outer = enter_region(w, &region, isolated);
    define_declared(w, (Pending){t->operands.at, t->operands.count, 0}, region.arguments,
                    take_argument_type);
    read_ops(w, c, region.op_count);
    leave_region(w, outer);
}

static void take_arguments(Walker *w, Block *block)
{
    Translation *t = &w->translation;
    t->operands.count = 0;
    for (int i = 0; i < block->argument_count; i++)
        PUSH(w->file->arena, t->operands, &block->arguments[i]);
    if (t->decoder->has_symbolic_shapes)
        use_known_scalars(t, t->operands.at, t->operands.count);
}

/* The block's arguments are of `w->argument_types`. Unless `passed` is NULL, they are those values,
 * or parts of them. */
static Block *read_block(Walker *w, Cursor *c, RegionHeader region, bool isolated, int count,
                         Value *const *passed)
{
    Translation *t = &w->translation;
    Block *outer = w->builder.block, *block = new_region(&w->builder, count, w->argument_types.at);
    for (int i = 0; passed && i < count; i++)
        if (passed[i]->type.rank == 0)
            set_known(w->file->arena, t->function, &block->arguments[i],
                      known_numbers(t->function, passed[i]));
    w->builder.block = block;
    take_arguments(w, block);
    read_region_in_place(w, c, region, isolated);
    set_yields(&w->builder, block, t->operands.count, t->operands.at);
    w->builder.block = outer;
    return block;
}

static Block *read_declared_block(Walker *w, Cursor *c, const OpHeader *op)
{
    Decoder *decoder = w->translation.decoder;
    RegionHeader region = take_region_header(c);
    Run arguments = region.arguments;
    RESERVE(w->file->arena, w->argument_types, arguments.count);
    for (int i = 0; i < arguments.count; i++)
        w->argument_types.at[i] =
            require_static(decoder, *decode_type(decoder, take_argument_type(&arguments.cursor)));
    return read_block(w, c, region, op->isolated, arguments.count, NULL);
}

/* A region whose arguments' types follow from those of its op's operands. */
static Block *read_inferred_block(Walker *w, Cursor *c, const OpHeader *op, const OpRow *row)
{
    Translation *t = &w->translation;
    read_operands(w, op, row);
    t->header = op;
    RESERVE(w->file->arena, w->argument_types, t->operands.count);
    for (int i = 0; i < t->operands.count; i++)
        w->argument_types.at[i] = t->operands.at[i]->type;
    if (row->form == FORM_MANUAL)
        manual_argument_types(t, w->argument_types.at);
    return read_block(w, c, take_region_header(c), op->isolated, t->operands.count,
                      row->form == FORM_MANUAL ? t->operands.at : NULL);
}

/* An op that has no line of its own borrows that of the op around it. Failing that it has none,
 * since its function may be called from many lines; errors then name one of those. */
static void focus_on(Walker *w, const OpHeader *op, const Location *outer)
{
    const Location *location = decode_location(w->translation.decoder, op->location);
    w->builder.location = location ? location : outer;
    w->file->current_op = &w->file->op_names[op->name];
    w->file->current_location =
        w->builder.location ? w->builder.location : w->translation.function->call_site;
}

static Block **read_regions(Walker *w, Cursor *c, const OpHeader *op, const OpRow *row, int count)
{
    const Location *location = w->builder.location;
    Block **regions = NEW_ARRAY(w->file->arena, Block *, count);
    for (int i = 0; i < count; i++) {
        regions[i] = row->form == FORM_MANUAL || row->form == FORM_LOOP
                         ? read_inferred_block(w, c, op, row)
                         : read_declared_block(w, c, op);
        focus_on(w, op, location);
    }
    return regions;
}

static void read_regions_and_operands(Walker *w, Cursor *c, OpHeader *op, const OpRow *row)
{
    Translation *t = &w->translation;
    Cursor *bytes = op->isolated ? &op->region_bytes : c;
    int count = op->region_count;
    if (row->form == FORM_MANUAL)
        require_well_formed(w->file, count == 1, "an op does not have one body");
    if (row->form == FORM_MANUAL && t->devices->partitions == 1) {
        const Location *location = w->builder.location;
        read_operands(w, op, row);
        read_region_in_place(w, bytes, take_region_header(bytes), op->isolated);
        focus_on(w, op, location);
        t->region_count = 0;
        return;
    }
    Block **regions = count > 0 ? read_regions(w, bytes, op, row, count) : NULL;
    read_operands(w, op, row);
    t->regions = regions;
    t->region_count = count;
}

static void translate_and_define(Walker *w, const OpHeader *op, const OpRow *row)
{
    Translation *t = &w->translation;
    Run types = op->result_types;
    t->header = op;
    t->spec.type = (TensorType){.element = ELEMENT_TOKEN};
    if (row->code != NO_OPCODE && row->form != FORM_CALL && types.count > 0)
        t->spec.type = declared_type(t, 0);
    t->depth = w->scope.depth;
    int first_op = w->builder.block->ops.count;
    translate_op(t, row);
    if (t->decoder->has_symbolic_shapes) {
        fold_ops_from(t, first_op);
        use_known_scalars(t, t->results.at, t->results.count);
    }

    if (row->form == FORM_ON_TUPLES && types.count == 1 && is_tuple(t->results.at[0])) {
        define_value(w, t->results.at[0]);
        return;
    }
    define_declared(w, (Pending){t->results.at, t->results.count, 0}, types, take_type);
}

/* Leaves the operands of the closing return in the translation. */
static void read_ops(Walker *w, Cursor *c, int count)
{
    require_well_formed(w->file, count > 0, "a region is empty");
    const Location *outer = w->builder.location;
    const OpRow **rows = w->translation.rows;
    for (int i = 0; i < count; i++) {
        OpHeader op;
        take_op_header(c, &op);
        focus_on(w, &op, outer);
        if (!rows[op.name])
            rows[op.name] = find_op_row(w->file, w->file->current_op);
        const OpRow *row = rows[op.name];
        require_well_formed(w->file, (row->form == FORM_RETURN) == (i == count - 1),
                            "a region does not end with its one return");
        read_regions_and_operands(w, c, &op, row);
        if (row->form != FORM_RETURN)
            translate_and_define(w, &op, row);
    }
}

/* Constrains the translation's operands, which are a function's arguments or its results. */
static void shard_ports(Walker *w, int property)
{
    Translation *t = &w->translation;
    if (t->devices->partitions == 1 || t->function == t->functions->reached.at[0])
        return;
    const int *dictionaries =
        port_dictionaries(t->decoder, t->function, property, t->operands.count);
    for (int i = 0; i < t->operands.count; i++)
        constrain(t, &t->operands.at[i], 1, find_shardings(t->devices, dictionaries[i]));
}

static void read_function(Walker *w, SourceFunction *source)
{
    Block *body = source->function->body;
    w->builder = (Builder){w->file->arena, source->function, body, NULL};
    w->translation.function = source;
    source->is_read = true;
    w->file->current_op = NULL;
    w->file->current_location = source->call_site;

    int declared_count = body->yield_count;
    Value **declared = body->yields;
    Cursor c = source->header.region_bytes;
    take_arguments(w, body);
    shard_ports(w, FUNC_ARGUMENT_ATTRIBUTES);
    read_region_in_place(w, &c, take_region_header(&c), true);
    shard_ports(w, FUNC_RESULT_ATTRIBUTES);
    set_yields(&w->builder, body, w->translation.operands.count, w->translation.operands.at);
    bool as_declared = body->yield_count == declared_count;
    for (int i = 0; as_declared && i < declared_count; i++)
        as_declared = fits_declared(body->yields[i]->type, declared[i]->type);
    require_well_formed(w->file, as_declared, "a function does not return what it declares");
}

/* It takes from `shared` what all the functions of an artifact have in common. */
static Walker *new_walker(const Translation *shared)
{
    Bytecode *file = shared->decoder->file;
    Walker *w = NEW(file->arena, Walker);
    w->file = file;
    w->scope.depth = shared->depth;
    w->translation = (Translation){.builder = &w->builder,
                                   .decoder = shared->decoder,
                                   .devices = shared->devices,
                                   .functions = shared->functions,
                                   .rows = shared->rows};
    return w;
}

void read_callee(const Translation *caller, SourceFunction *callee)
{
    Bytecode *file = caller->decoder->file;
    const OpName *call = file->current_op;
    const Location *location = file->current_location;
    read_function(new_walker(caller), callee);
    file->current_op = call;
    file->current_location = location;
}

void read_reached_functions(FunctionTable *functions, Devices *devices)
{
    Bytecode *file = functions->decoder->file;
    Walker *w = new_walker(
        &(Translation){.decoder = functions->decoder,
                       .devices = devices,
                       .functions = functions,
                       .rows = NEW_ARRAY(file->arena, const OpRow *, file->op_name_count)});
    for (int i = 0; i < functions->reached.count; i++)
        if (!functions->reached.at[i]->is_read)
            read_function(w, functions->reached.at[i]);
    file->current_op = NULL;
    file->current_location = NULL;
}
