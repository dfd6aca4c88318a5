/* Puts a compile's questions to the registered function, in the types of the public interface. */
#include "client/partition_rules.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "format/call_site.h"
#include "format/port.h"
#include "format/sharding.h"
#include "sprat.h"

_Static_assert((int)SPRAT_RULE_PARTITION == RULE_PARTITION &&
                   (int)SPRAT_RULE_INFER_FROM_OPERANDS == RULE_INFER_FROM_OPERANDS &&
                   (int)SPRAT_RULE_PROPAGATE_FROM_USERS == RULE_PROPAGATE_FROM_USERS,
               "both lists of rules are numbered alike");

static _Atomic(SpratRuleFunction) registered;

void sprat_register_partition_rules(SpratRuleFunction function)
{
    if (function)
        registered = function;
}

static const char *key_of(const CallSite *site)
{
    Bytes attributes = site->attributes;
    CallAttribute config;
    return call_attribute_take(&attributes, &config) ? (const char *)config.value.at : "";
}

static Error *ask_registered(RuleKind kind, const CallSite *site, int device_count, void **artifact,
                             size_t *size)
{
    const Signature *signature = &site->signature;
    size_t count = (size_t)signature_port_count(signature);
    char *texts = shardings_text(signature, device_count);
    SpratPort *ports = calloc(count, sizeof *ports);
    const SpratPort **list = (const SpratPort **)calloc(count, sizeof *list);
    Error *error = texts && ports && list ? NULL : error_out_of_memory();
    if (texts && ports && list) {
        const char *text = texts;
        for (size_t i = 0; i < count; i++, text += strlen(text) + 1) {
            const Port *port = signature_port(signature, (int)i);
            SpratArray array = {element_info[port->element].name, port->rank, port->dims, NULL,
                                port_size(port)};
            ports[i] = (SpratPort){"", array, text};
            list[i] = &ports[i];
        }
        SpratRuleCall call = {
            (SpratRule)kind,         key_of(site), device_count, signature->argument_count,
            signature->result_count, list};
        error = atomic_load(&registered)(&call, artifact, size);
    }
    free((void *)list);
    free(ports);
    free(texts);
    return error;
}

RuleFunction registered_rules(void)
{
    return registered ? ask_registered : NULL;
}
