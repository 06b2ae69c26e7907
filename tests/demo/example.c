/*
 * The demo's program. It warms up for 400 ms, then hashes keys into buckets. Built with -DSLOWER,
 * it picks a bucket by division instead of with a mask.
 */
#include <stdint.h>
#include <time.h>

enum {
    BUCKETS = 1024,
    KEYS = 4096,
    ROUNDS = 100000,
    WARM_UP_MS = 400
};

static uint64_t keys[KEYS], counts[BUCKETS];
static volatile uint64_t bucket_count = BUCKETS;

static int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

__attribute__((noinline)) static void warm_up(void)
{
    for (int64_t end_ms = now_ms() + WARM_UP_MS; now_ms() < end_ms;)
        for (uint64_t i = 0; i < KEYS; i++)
            keys[i] += i;
}

__attribute__((noinline)) static void hash_keys(void)
{
    for (int i = 0; i < KEYS; i++) {
        uint64_t key = keys[i] + keys[(i + KEYS - 1) % KEYS];
        keys[i] = (key ^ key >> 31) * 0x9e3779b97f4a7c15U;
    }
}

__attribute__((noinline)) static void count_buckets(void)
{
    for (int i = 0; i < KEYS; i++)
#ifdef SLOWER
        counts[keys[i] % bucket_count]++;
#else
        counts[keys[i] & (bucket_count - 1)]++;
#endif
}

int main(void)
{
    warm_up();
    for (int round = 0; round < ROUNDS; round++) {
        hash_keys();
        count_buckets();
    }
    return counts[0] == 0;
}
