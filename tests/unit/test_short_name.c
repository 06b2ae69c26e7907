#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "format/support/memory.h"
#include "readers/elf/short_name.h"

static void lists_are_emptied(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", ""},
        {"main", "main"},
        {"std::map<int, std::less<int> >::at(int const&) const", "std::map<>::at() const"},
        {"std::operator< <char>(A<char>, int (*)(int))", "std::operator< <>()"},
        {"A<int>::operator->() const", "A<>::operator->() const"},
        {"less<int>::operator()(int, int)", "less<>::operator()()"},
        {"f<&A::operator>>, int>(int) [clone .isra.0]", "f<>() [clone .isra.0]"},
        {"(anonymous namespace)::f(int)", "(anonymous namespace)::f()"},
        {"<Vec<T> as Drop>::drop", "<Vec<> as Drop>::drop"},
        {"call<fn(u8) -> u8>", "call<>"},
        {"core::ptr::drop_in_place::<Vec<u8>>", "core::ptr::drop_in_place::<>"},
        {"a::<impl B for C>::f", "a::<impl B for C>::f"},
        {"py::<module>:app.py", "py::<module>:app.py"},
        {"main.(*Server).Serve", "main.(*Server).Serve"},
        {"mix (inlined)", "mix (inlined)"},
        {"unbalanced<int(", "unbalanced<int("},
    };
    for (size_t i = 0; i < PK_COUNT(cases); i++) {
        PK_AUTO_FREE char *shortened = pk_name_without_lists(cases[i][0]);
        assert_string_equal(shortened, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(lists_are_emptied)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
