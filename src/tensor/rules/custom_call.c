/* The type rule of calls to outside handlers. */
#include "format/call_site.h"
#include "tensor/rules/rules.h"

static TensorType port_type(const Typing *t, const Port *port)
{
    return tensor_type(t->arena, port->element, port->rank, port->dims);
}

void infer_custom_call(const Typing *t)
{
    const CallSite *site = t->op->data;
    REQUIRE(t, site, "has no call site");
    const Signature *signature = &site->signature;
    int ordered = t->op->operand_count - signature->argument_count;
    REQUIRE(t, ordered >= 0 && ordered <= require_number(t, CUSTOM_CALL_HAS_EFFECTS, 0, 1),
            "has %d operands, expected %d", t->op->operand_count, signature->argument_count);
    for (int i = 0; i < signature->argument_count; i++)
        require_operand(t, i, port_type(t, &signature->arguments[i]));

    Value *results = typing_results(t, signature->result_count + ordered);
    bool *taken = NEW_ARRAY(t->arena, bool, signature->argument_count);
    for (int i = 0; i < signature->result_count; i++) {
        results[i].type = port_type(t, &signature->results[i]);
        int alias = signature->results[i].alias;
        if (alias == NO_ALIAS)
            continue;
        REQUIRE(t,
                alias >= 0 && alias < signature->argument_count && !taken[alias] &&
                    signature->arguments[alias].donated &&
                    type_bytes(typing_operand(t, alias)) == type_bytes(results[i].type),
                "result %d cannot share the memory of operand %d", i, alias);
        taken[alias] = true;
    }
    if (ordered) {
        require_operand(t, signature->argument_count, scalar_type(ELEMENT_BOOL));
        results[signature->result_count].type = scalar_type(ELEMENT_BOOL);
    }
}
