#include "flamegraph/label.h"

#include "base/array.h"
#include "base/scope.h"
#include "tests/harness/test.h"

static const struct {
    const char *name, *label, *tightest;
} names[] = {
    {"main", "main", "main"},
    {"std::vector<int, std::allocator<int> >::push_back", "std::vector<…>::push_back", "push_back"},
    {"std::operator<< <std::char_traits<char> >", "std::operator<<<…>", "operator<<<…>"},
    {"a::B<int>::operator<(a::C<int> const&) const", "a::B<…>::operator<", "operator<"},
    {"a::B<&a::operator> >::operator->", "a::B<…>::operator->", "operator->"},
    {"a::B<(1>2)>::operator/", "a::B<…>::operator/", "operator/"},
    {"a::B::operator std::string", "a::B::operator std::string", "operator std::string"},
    {"a::run(int)::{lambda(a::B<int>)#1}::operator()", "a::run::{lambda#1}::operator()",
     "run::{lambda#1}::operator()"},
    {"(anonymous namespace)::name[abi:cxx11]", "name", "name"},
    {"std::map<int, std::pair<", "std::map<…", "map<…"},
    {"<app::Token as core::fmt::Debug>::fmt::h0123456789abcdef", "app::Token::fmt", "fmt"},
    {"core::ptr::<impl core::fmt::Debug for app::Id<T>>::fmt", "app::Id<…>::fmt", "fmt"},
    {"<core[c1f1a4ba060b9bfa]::Parser>::read::<fn() -> u8>::{closure#0}",
     "core::Parser::read<…>::{closure#0}", "read<…>::{closure#0}"},
    {"example.org/a/b.(*Tree[go.shape.int]).Walk.func1", "b.(*Tree[go.shape.int]).Walk.func1",
     "Walk.func1"},
    {"slices.Sort[go.shape.[]int]", "slices.Sort[…]", "Sort[…]"},
    {"java/util/HashMap.<init>_[j]", "HashMap.<init>", "HashMap.<init>"},
    {"java.util.HashMap.hash(java.lang.Object)", "java.util.HashMap.hash", "hash"},
    {"JS:*tick /srv/app/main.js:3:14", "JS:*tick main.js:3:14", "JS:*tick main.js:3:14"},
    {"parse.part.0 (parse.c:12)", "parse.part.0 (parse.c:12)", "parse.part.0 (parse.c:12)"},
    {"libc.so.6+0x1234", "libc.so.6+0x1234", "libc.so.6+0x1234"},
    {"[unknown]", "[unknown]", "[unknown]"},
    {"<module>", "<module>", "<module>"},
};

TEST_EACH(shortened_name_keeps_its_function, COUNT_OF(names))
{
    const char *label = test_keep(label_shorten(names[_i].name));
    ck_assert_str_eq(label, names[_i].label);
    ck_assert_str_eq(label_drop_qualifiers(label, 3), names[_i].tightest);
}

TEST(only_as_many_qualifiers_go_as_must)
{
    ck_assert_str_eq(label_drop_qualifiers("a::B<…>::f", 10), "a::B<…>::f");
    ck_assert_str_eq(label_drop_qualifiers("a::B<…>::f", 7), "B<…>::f");
    ck_assert_str_eq(label_drop_qualifiers("a::B<…>::f", 6), "f");
}

TEST(name_cut_anywhere_still_has_a_label)
{
    for (size_t i = 0; i < COUNT_OF(names); i++)
        for (const char *start = names[i].name; *start; start++)
            for (int size = 1; start[size - 1]; size++) {
                SCOPED(pointer_free) char *name = memory_format("%.*s", size, start);
                SCOPED(pointer_free) char *label = label_shorten(name);
                if (!*label_drop_qualifiers(label, 1))
                    ck_abort_msg("'%s' has no label", name);
            }
}
