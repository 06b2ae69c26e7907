/* Work for the Duktape engine: objects, sorting, strings, patterns and JSON. Usage: ROUNDS SEED */
#include <stdio.h>
#include <stdlib.h>

#include "duktape.h"

static const char SCRIPT[] =
    "(function (rounds, seed) {"
    "  function random(n) { seed = seed * 16807 % 2147483647; return seed % n; }"
    "  function depth(n) { return n < 2 ? 1 : depth(n - 1) + depth(n - 2); }"
    "  var sum = 0;"
    "  while (rounds--) {"
    "    var orders = [], totals = {};"
    "    for (var i = 0; i < 1500; i++)"
    "      orders.push({id: i, item: 'item-' + random(300).toString(16), price: random(1000)});"
    "    orders.sort(function (a, b) { return a.price - b.price || a.id - b.id; });"
    "    orders.forEach(function (o) { totals[o.item] = (totals[o.item] || 0) + o.price; });"
    "    var text = JSON.stringify(orders);"
    "    sum += JSON.parse(text).filter(function (o) { return /-[a-f]\\d/.test(o.item); }).length;"
    "    sum += Object.keys(totals).join().toUpperCase().split('A').length + depth(20);"
    "    for (var at = 0; at < text.length; at += 3)"
    "      sum = (sum * 31 + text.charCodeAt(at)) % 1000003;"
    "  }"
    "  return sum;"
    "})";

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    duk_context *engine = duk_create_heap_default();
    duk_eval_string(engine, SCRIPT);
    duk_push_int(engine, atoi(argv[1]));
    duk_push_int(engine, atoi(argv[2]));
    duk_call(engine, 2);
    puts(duk_to_string(engine, -1));
    duk_destroy_heap(engine);
    return 0;
}
