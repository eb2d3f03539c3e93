#include "unwind/derived_rules.h"

#include "arch/instruction.h"
#include "base/id_index.h"
#include "base/memory.h"
#include "unwind/inferred_rule.h"

enum { SLOTS = 16384 };

enum question { RULE_AT_PC, RULE_AFTER_CALL, FOLLOWS_CALL };

struct answer {
    const struct module *module;
    uint64_t address;
    enum question question;
    bool follows_call;
    struct unwind_rule rule;
};

struct derived_rules {
    struct answer answers[SLOTS];
};

struct derived_rules *derived_rules_create(void)
{
    return NEW(struct derived_rules);
}

static bool follows_call(const struct module *module, uint64_t address)
{
    unsigned char bytes[LONGEST_CALL];
    if (!module_read_all(module, (struct file_address){address - sizeof bytes}, bytes,
                         sizeof bytes))
        return !module_is_readable(module);
    struct preceding_calls calls = instruction_preceding_calls(bytes, sizeof bytes);
    return calls.direct || calls.indirect;
}

static const struct answer *ask(struct derived_rules *rules, const struct module *module,
                                struct file_address address, enum question question)
{
    struct answer *answer =
        &rules->answers[(hash_pair((uintptr_t)module, address.value) + question) % SLOTS];
    if (answer->module == module && answer->address == address.value &&
        answer->question == question)
        return answer;
    *answer = (struct answer){module, address.value, .question = question};
    if (question == FOLLOWS_CALL)
        answer->follows_call = follows_call(module, address.value);
    else
        answer->rule = code_path_rule(module, address, question == RULE_AFTER_CALL);
    return answer;
}

struct unwind_rule derived_rules_find(struct derived_rules *rules, const struct module *module,
                                      struct file_address pc, bool after_call)
{
    if (!module_is_readable(module))
        return (struct unwind_rule){.kind = RULE_NONE};
    return ask(rules, module, pc, after_call ? RULE_AFTER_CALL : RULE_AT_PC)->rule;
}

bool derived_rules_follows_call(struct derived_rules *rules, const struct module *module,
                                struct file_address address)
{
    return ask(rules, module, address, FOLLOWS_CALL)->follows_call;
}
