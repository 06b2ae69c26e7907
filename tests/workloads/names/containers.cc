// Spends its time in the standard library's templates, and in its own code inlined into them.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

static volatile unsigned long sink;

static inline bool goes_before(unsigned a, unsigned b)
{
    for (int round = 0; round < 4; round++)
        sink = sink + a;
    return a % 1009 < b % 1009;
}

__attribute__((noinline)) void sort_numbers(unsigned seed)
{
    std::vector<unsigned> numbers(20000);
    for (unsigned &number : numbers)
        number = seed = seed * 1664525 + 1013904223;
    std::sort(numbers.begin(), numbers.end(),
              [](unsigned a, unsigned b) { return goes_before(a, b); });
    sink = numbers[0];
}

template <typename Value>
__attribute__((noinline)) void index_words(std::map<std::string, Value> &index)
{
    for (unsigned word = 0; word < 10000; word++)
        index[std::to_string(word * 7919 % 5003)] += 1;
}

int main()
{
    std::map<std::string, long> counts;
    std::map<std::string, double> weights;
    for (unsigned round = 0; round < 40; round++) {
        sort_numbers(round);
        index_words(counts);
        index_words(weights);
    }
}
