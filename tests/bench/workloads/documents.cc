// Work for nlohmann's JSON library: building, writing, parsing and comparing. Usage: ROUNDS SEED
#include <cstdio>
#include <nlohmann/json.hpp>
#include <random>

using nlohmann::json;

static json make_orders(std::minstd_rand &random)
{
    json orders;
    for (int id = 0; id < 1000; id++)
        orders.push_back({{"id", id},
                          {"item", "item \"" + std::to_string(random()) + "\" from the catalogue"},
                          {"price", random() % 100000 / 100.0},
                          {"paid", random() % 3 == 0},
                          {"parts", {random() % 10, random() % 1000, nullptr}}});
    return orders;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    std::minstd_rand random(std::stoul(argv[2]));
    size_t sum = 0;
    for (int rounds = std::stoi(argv[1]); rounds > 0; rounds--) {
        json orders = make_orders(random);
        std::string text = orders.dump(2);
        sum += text.size() + json::accept(text) + (json::parse(text) == orders);
        sum += json::from_cbor(json::to_cbor(orders)).dump().size();
    }
    std::printf("%zu\n", sum);
}
