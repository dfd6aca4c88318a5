/* Gives the loops of a large function their own functions, since a C compiler's time grows faster
 * than the size of a function. */
#include "emit/source/c/parts.h"

enum { MAX_FUNCTION_SIZE = 4000, MIN_PIECE_SIZE = 8 }; /* in instructions */

/* Values are numbered in program order, so those from outside the loop come before it. */
typedef struct {
    const SourcePrinter *p;
    KValue loop;
    KValue *last_captor; /* by value */
    KValues captures;
    int size;
    bool uses_frame;
} Piece;

void c_print_parameter(const SourcePrinter *p, KValue value, bool is_distinct)
{
    if (source_is_pointer(p, value))
        text_printf(p->text, ", u8 *%sp%d", is_distinct ? "restrict " : "", value);
    else
        text_printf(p->text, ", %s v%d", source_types[p->function->insts.at[value].type.kind],
                    value);
}

static void capture(Piece *piece, KValue value)
{
    const SourcePrinter *p = piece->p;
    KOp op = p->function->insts.at[value].op;
    if (!value || value > piece->loop || piece->last_captor[value] == piece->loop ||
        value == p->function->body.parameters.at[0] || op == K_CONSTANT || op == K_FUNCTION ||
        op == K_IMPORT)
        return;
    piece->last_captor[value] = piece->loop;
    PUSH(p->text->arena, piece->captures, value);
}

static void capture_all(Piece *piece, const KValue *values, int count)
{
    for (int i = 0; i < count; i++) {
        capture(piece, values[i]);
        capture(piece, piece->p->pointers[values[i]]);
    }
}

static void measure(Piece *piece, KValue value)
{
    const KInst *inst = &piece->p->function->insts.at[value];
    piece->size++;
    piece->uses_frame |= inst->op == K_FRAME;
    capture_all(piece, inst->args, k_op_info[inst->op].arg_count);
    if (!k_op_is(inst->op, K_HAS_CONTROL))
        return;
    capture_all(piece, inst->control->inputs.at, inst->control->inputs.count);
    for (int side = 0; side < 2; side++) {
        const KBlock *block = &inst->control->blocks[side];
        for (int i = 0; i < block->insts.count; i++)
            measure(piece, block->insts.at[i]);
        capture_all(piece, block->yields.at, block->yields.count);
    }
}

/* Any pointer but a parameter may be into the same array as another. */
static bool has_distinct_pointers(const Piece *piece)
{
    KValues parameters = piece->p->function->body.parameters;
    for (int i = 0; i < piece->captures.count; i++) {
        KValue value = piece->captures.at[i];
        if (source_is_pointer(piece->p, value) && value > parameters.at[parameters.count - 1])
            return false;
    }
    return true;
}

static void print_piece(const Piece *piece, int function)
{
    const SourcePrinter *p = piece->p;
    KValue loop = piece->loop;
    Text call = {.arena = p->text->arena};
    text_printf(&call, "u32 v%d = loop_%d_%d(mode", loop, function, loop);
    text_printf(p->text, "\nFUNCTION u32 loop_%d_%d(Mode mode", function, loop);
    bool is_distinct = has_distinct_pointers(piece);
    for (int i = 0; i < piece->captures.count; i++) {
        KValue value = piece->captures.at[i];
        c_print_parameter(p, value, is_distinct);
        text_printf(&call, ", %c%d", source_is_pointer(p, value) ? 'p' : 'v', value);
    }
    text_printf(&call, "%s);\nif (v%d) return v%d;\n", piece->uses_frame ? ", frame" : "", loop,
                loop);
    text_printf(p->text, "%s)\n{\n(void)mode;\n", piece->uses_frame ? ", u64 *frame" : "");
    source_block(p, &(KBlock){.insts = {&loop, 1, 1}});
    text_printf(p->text, "return 0;\n}\n");
    p->stand_ins[loop] = text_string(&call);
}

static void find_pieces(const SourcePrinter *p, const KBlock *block, int function,
                        KValue *last_captor)
{
    for (int i = 0; i < block->insts.count; i++) {
        Piece piece = {p, .loop = block->insts.at[i], .last_captor = last_captor};
        const KInst *inst = &p->function->insts.at[piece.loop];
        if (!k_op_is(inst->op, K_HAS_BLOCKS))
            continue;
        if (inst->op == K_FOR && inst->control->results.count == 0)
            measure(&piece, piece.loop);
        if (piece.size >= MIN_PIECE_SIZE && piece.size <= MAX_FUNCTION_SIZE)
            print_piece(&piece, function);
        else
            for (int side = 0; side < 2; side++)
                find_pieces(p, &inst->control->blocks[side], function, last_captor);
    }
}

void c_print_pieces(SourcePrinter *p, int function)
{
    int count = p->function->insts.count;
    if (count <= MAX_FUNCTION_SIZE)
        return;
    p->stand_ins = NEW_ARRAY(p->text->arena, const char *, count);
    find_pieces(p, &p->function->body, function, NEW_ARRAY(p->text->arena, KValue, count));
}
