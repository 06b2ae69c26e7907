// Functions whose names differ only in parameters, template arguments or place.
#define APART __attribute__((noinline))
#define INLINED inline __attribute__((always_inline))

static volatile long sink;

namespace shapes
{
APART void scale(int by)
{
    sink = by;
}

APART void scale(double by)
{
    sink = static_cast<long>(by);
}

template <typename Item> struct Box {
    APART void fill(Item item) const
    {
        sink = static_cast<long>(item);
    }
};

static INLINED void local(int value)
{
    sink = value + 1;
}

static INLINED void local(const char *value)
{
    sink = *value;
}
} // namespace shapes

template <typename Action> static APART void apply(Action action)
{
    action();
}

int main(int argc, char **argv)
{
    shapes::scale(argc);
    shapes::scale(argc * 0.5);
    shapes::Box<int>().fill(argc);
    shapes::Box<float>().fill(static_cast<float>(argc));
    shapes::local(argc);
    shapes::local(*argv);
    apply([] { sink = 1; }), apply([] { sink = 2; });
    return 0;
}
