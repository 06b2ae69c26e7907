// Something for g++ to spend a few seconds on: parsing, instantiation and optimisation.
#include <algorithm>
#include <functional>
#include <iostream>
#include <map>
#include <regex>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

template <typename Key> static size_t tally(const std::vector<Key> &keys)
{
    std::map<Key, size_t> ordered;
    std::unordered_map<Key, std::function<size_t()>> lazy;
    for (const Key &key : keys)
        lazy[key] = [&ordered, key] { return ++ordered[key]; };
    std::vector<std::pair<size_t, Key>> rows;
    for (auto &entry : lazy)
        rows.emplace_back(entry.second(), entry.first);
    std::stable_sort(rows.begin(), rows.end());
    std::ostringstream text;
    for (auto &row : rows)
        text << row.first << ' ' << row.second << '\n';
    return text.str().size();
}

int main(int argc, char **argv)
{
    std::vector<std::string> words(argv, argv + argc);
    std::regex pattern(words.back());
    std::cout << std::regex_replace(words.front(), pattern, "$1") << tally(words)
              << tally(std::vector<int>(words.size())) << tally(std::vector<double>(words.size()));
}
