#include <dwarf.h>

#include "base/array.h"
#include "tests/harness/test.h"
#include "unwind/expression.h"

#define OP(name)             \
    {                        \
        .atom = DW_OP_##name \
    }
#define WITH(name, operand)                                   \
    {                                                         \
        .atom = DW_OP_##name, .number = (Dwarf_Word)(operand) \
    }
#define NUMBER(value) WITH(consts, value)

/* Every operation is given a branch's 3 bytes, so a branch's operand is 3 for each one passed. */
enum { OP_SIZE = 3, MOST_OPS = 10 };

static enum expression_status evaluate(const Dwarf_Op *given, uint64_t *result)
{
    static const uint64_t words[] = {0x1122334455667788, 42}, cfa = 0x5000;
    struct snapshot snapshot = {.ranges = {{0x1000, sizeof words, (const unsigned char *)words}},
                                .range_count = 1};
    registers_set(&snapshot.registers, REGISTER_SP, 0x1000);
    registers_set(&snapshot.registers, REGISTER_PC, 0x40b);
    Dwarf_Op ops[MOST_OPS];
    size_t count = 0;
    for (; count < MOST_OPS && given[count].atom; count++) {
        ops[count] = given[count];
        ops[count].offset = count * OP_SIZE;
    }
    struct expression_frame frame = {&snapshot.registers, &snapshot, {0x700}, &cfa};
    return expression_evaluate(ops, count, &frame, result);
}

static const struct {
    Dwarf_Op ops[MOST_OPS];
    int64_t value;
} sums[] = {
    /* The CFA in a PLT stub, after its push. */
    {{WITH(breg7, 8), OP(breg16), OP(lit15), OP(and), OP(lit11), OP(ge), OP(lit3), OP(shl),
      OP(plus)},
     0x1010},
    {{WITH(breg7, 8), OP(deref)}, 42},
    {{OP(breg7), WITH(deref_size, 2)}, 0x7788},
    {{OP(call_frame_cfa), WITH(plus_uconst, 8), OP(stack_value)}, 0x5008},
    {{WITH(addr, 5)}, 0x705},
    {{NUMBER(-7), OP(lit2), OP(div)}, -3},
    {{NUMBER(INT64_MIN), NUMBER(-1), OP(div)}, INT64_MIN},
    {{NUMBER(-8), NUMBER(200), OP(shra)}, -1},
    {{NUMBER(-8), NUMBER(64), OP(shr)}, 0},
    {{NUMBER(-1), OP(lit1), OP(lt)}, 1},
    {{OP(lit1), OP(lit5), OP(swap), OP(minus)}, 4},
    {{OP(lit1), OP(lit2), OP(lit7), OP(rot), OP(minus), OP(mul)}, -7},
    {{OP(lit9), OP(lit2), WITH(pick, 1), OP(neg), OP(abs)}, 9},
    {{OP(lit4), WITH(skip, OP_SIZE), OP(lit5)}, 4},
    {{OP(lit3), OP(lit1), OP(minus), OP(dup), WITH(bra, -4 * OP_SIZE)}, 0},
};

TEST_EACH(expression_gives_its_value, COUNT_OF(sums))
{
    uint64_t result;
    ck_assert_int_eq(evaluate(sums[_i].ops, &result), EXPRESSION_OK);
    ck_assert_int_eq((int64_t)result, sums[_i].value);
}

static const Dwarf_Op invalid[][MOST_OPS] = {
    {{0}},
    {OP(lit1), OP(plus)},
    {OP(lit1), OP(lit0), OP(div)},
    {OP(lit1), OP(lit0), OP(mod)},
    {OP(lit1), OP(lit1), OP(rot)},
    {OP(lit1), WITH(pick, 1)},
    {OP(breg7), WITH(deref_size, 9)},
    {WITH(skip, -OP_SIZE)},
    {OP(lit1), WITH(skip, -2 * OP_SIZE)},
    {OP(lit1), WITH(skip, 1), OP(nop), OP(nop)},
    {OP(lit1), OP(lit1), OP(call2)},
};

TEST_EACH(bad_expression_is_refused, COUNT_OF(invalid))
{
    uint64_t result;
    ck_assert_int_eq(evaluate(invalid[_i], &result), EXPRESSION_INVALID);
}

TEST(expression_says_what_it_lacks)
{
    uint64_t result;
    ck_assert_int_eq(evaluate((Dwarf_Op[MOST_OPS]){OP(breg6), OP(deref)}, &result),
                     EXPRESSION_UNKNOWN_REGISTER);
    ck_assert_int_eq(evaluate((Dwarf_Op[MOST_OPS]){WITH(breg7, 9), OP(deref)}, &result),
                     EXPRESSION_UNREADABLE);
    ck_assert_uint_eq(result, 0x1009);
}
