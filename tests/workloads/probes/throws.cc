// Of 30 calls, every third throws through the probed function.
#include <cstdio>
#include <stdexcept>
#include <string>

namespace shop
{
struct Till {
    __attribute__((noipa)) static void check(long id)
    {
        if (id % 3 == 0)
            throw std::runtime_error("refused");
    }
    __attribute__((noipa)) long charge(long id)
    {
        std::string receipt(100, 'x');
        check(id);
        return id + long(receipt.size());
    }
    __attribute__((noipa)) long refund(long id)
    {
        return -id;
    }
    __attribute__((noipa)) long refund(const char *)
    {
        return 0;
    }
};
} // namespace shop

int main()
{
    shop::Till till;
    int caught = 0;
    for (long id = 0; id < 30; id++) {
        try {
            till.charge(id);
        } catch (const std::exception &) {
            caught += till.refund(id) <= till.refund("all");
        }
    }
    std::printf("caught %d\n", caught);
}
