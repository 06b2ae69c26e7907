/*
 * A backward branch need not be a loop's: compilers move rare code away and jump back from it. So a
 * loop is a strongly connected component of a function's stretches, and its header is where it is
 * most often entered. The components that remain without the edges to headers are the inner loops.
 */
#include "reporters/model/blocks/loops.h"

enum {
    DEEPEST_NESTING = 64,
};

#define NONE UINT32_MAX

struct edge {
    uint32_t from, to; /* stretches; from is NONE for a call of the function */
    uint64_t count;
    uint32_t loop; /* the innermost that holds it, from 1 */
    bool is_cut;   /* it is in no further loop */
};

struct loop {
    uint32_t header;
    uint64_t entries;
    const struct edge *closing;
};

struct node {
    uint32_t next_edge; /* the next of its own to search */
    uint32_t order, lowest;
    uint32_t component; /* one of its nodes; NONE while it is searched */
    uint64_t inflow;    /* from outside the component */
    uint32_t loop;      /* that the component of this name is */
};

struct graph {
    struct pk_flow *flow;
    const struct pk_branch_sites *sites;
    struct pk_stretch *stretches;
    uint32_t count;
    PK_VEC(struct edge) edges; /* in order of `from` */
    PK_VEC(struct loop) loops;
    struct node *nodes;
    pk_u32_vec path, open;
};

static void graph_deinit(struct graph *graph)
{
    pk_vec_free(&graph->edges);
    pk_vec_free(&graph->loops);
    pk_vec_free(&graph->path);
    pk_vec_free(&graph->open);
    free(graph->nodes);
}

/* ---- Edges ---- */

/* Without the code, an unconditional branch to the function's start is taken for one. */
static bool is_call(const struct pk_stretch *stretch)
{
    return stretch->kind == PK_INSTRUCTION_CALL ||
           (stretch->kind == PK_INSTRUCTION_PLAIN && stretch->has_target && !stretch->target);
}

/* The stretch that ends in a branch right before this one, as a call is before its return. */
static const struct pk_stretch *branch_before(const struct graph *graph,
                                              const struct pk_stretch *stretch)
{
    if (stretch - graph->stretches < 2)
        return NULL;
    const struct pk_stretch *gap = stretch - 1, *branch = stretch - 2;
    bool is_adjacent = branch->place.function == stretch->place.function && !gap->executions &&
                       stretch->place.offset - gap->place.offset < PK_LONGEST_CALL;
    return is_adjacent && branch->departures ? branch : NULL;
}

static uint32_t index_of(const struct graph *graph, const struct pk_stretch *stretch)
{
    return stretch ? (uint32_t)(stretch - graph->stretches) : NONE;
}

/* A return is an edge from its call. Other arrivals from elsewhere, as after interrupts, are none.
 */
static void add_jump(struct graph *graph, struct pk_flow_range range, uint64_t count)
{
    const struct pk_stretch *to = pk_flow_find(graph->flow, range.function, range.start);
    const struct pk_stretch *from = range.source == PK_NO_OFFSET
                                        ? NULL
                                        : pk_flow_find(graph->flow, range.function, range.source);
    const struct pk_stretch *before = branch_before(graph, to);
    if (!to->is_named) {
        if (!from)
            return;
        if (from->kind != PK_INSTRUCTION_CONDITIONAL) /* it may be a call or a return */
            from = NULL;
    } else if (!range.start && (!from || is_call(from))) {
        from = NULL;
    } else if (!from || from->kind == PK_INSTRUCTION_RETURN) {
        if (!before || (before->kind != PK_INSTRUCTION_PLAIN && !is_call(before)))
            return;
        from = before;
    } else if (from->kind == PK_INSTRUCTION_PLAIN && before && is_call(before)) {
        from = before;
    }
    pk_vec_push(&graph->edges, {index_of(graph, from), index_of(graph, to), .count = count});
}

static int compare_edges(const void *first, const void *second)
{
    const struct edge *a = first, *b = second;
    return PK_COMPARE(a->from, b->from) ?: PK_COMPARE(a->to, b->to);
}

static void add_edges(struct graph *graph)
{
    for (uint32_t i = 0; i < graph->count; i++) {
        uint64_t fell_in = graph->stretches[i].executions - graph->stretches[i].arrivals;
        /* A range that runs past a call or a jump lacks a branch that the hardware missed. */
        if (fell_in && (!graph->stretches[i - 1].departures ||
                        graph->stretches[i - 1].kind == PK_INSTRUCTION_CONDITIONAL))
            pk_vec_push(&graph->edges, {i - 1, i, .count = fell_in});
    }
    for (size_t id = 1; id < graph->flow->counts.count; id++)
        add_jump(graph, pk_flow_range(graph->flow, id), graph->flow->counts.items[id]);
    pk_vec_sort(&graph->edges, compare_edges);
    size_t kept = 0;
    pk_vec_each(edge, &graph->edges) {
        edge->is_cut = edge->from == NONE;
        if (kept && !compare_edges(&graph->edges.items[kept - 1], edge))
            graph->edges.items[kept - 1].count += edge->count;
        else
            graph->edges.items[kept++] = *edge;
    }
    graph->edges.count = kept;
}

/* ---- Components, by Tarjan's method ---- */

static void enter(struct graph *graph, uint32_t id, uint32_t *clock)
{
    graph->nodes[id].order = graph->nodes[id].lowest = ++*clock;
    pk_vec_push(&graph->path, id);
    pk_vec_push(&graph->open, id);
}

static void search(struct graph *graph, uint32_t root, uint32_t *clock)
{
    struct node *nodes = graph->nodes;
    for (enter(graph, root, clock); graph->path.count;) {
        uint32_t id = graph->path.items[graph->path.count - 1];
        struct node *node = &nodes[id];
        if (node->next_edge >= graph->edges.count ||
            graph->edges.items[node->next_edge].from != id) {
            graph->path.count--;
            while (node->lowest == node->order && node->component == NONE)
                nodes[graph->open.items[--graph->open.count]].component = id;
            continue;
        }
        const struct edge *edge = &graph->edges.items[node->next_edge];
        if (!edge->is_cut && !nodes[edge->to].order) {
            enter(graph, edge->to, clock); /* the edge is met again afterwards */
            continue;
        }
        if (!edge->is_cut && nodes[edge->to].component == NONE)
            node->lowest = PK_MIN(node->lowest, nodes[edge->to].lowest);
        node->next_edge++;
    }
}

static void find_components(struct graph *graph)
{
    for (uint32_t id = 0; id < graph->count; id++)
        graph->nodes[id] = (struct node){.next_edge = NONE, .component = NONE};
    for (size_t i = graph->edges.count; i-- > 0;)
        if (graph->edges.items[i].from != NONE)
            graph->nodes[graph->edges.items[i].from].next_edge = (uint32_t)i;
    uint32_t clock = 0;
    for (uint32_t id = 0; id < graph->count; id++)
        if (!graph->nodes[id].order)
            search(graph, id, &clock);
}

/* ---- Loops ---- */

static uint32_t *loop_of(const struct graph *graph, uint32_t id)
{
    return &graph->nodes[graph->nodes[id].component].loop;
}

/* Until an entry is seen: the loop's lowest stretch, or where a jump just before that leads. */
static uint32_t likely_header(const struct graph *graph, uint32_t lowest)
{
    struct pk_code_place place = graph->stretches[lowest].place;
    if (!place.offset--)
        return lowest;
    const struct pk_branch_site *site = pk_branch_site_before(graph->sites, place);
    if (!site || site->kind != PK_INSTRUCTION_JUMP || site->target_offset == PK_NO_OFFSET)
        return lowest;
    uint32_t id = index_of(graph, pk_flow_find(graph->flow, place.function, site->target_offset));
    return id != NONE && loop_of(graph, id) == loop_of(graph, lowest) ? id : lowest;
}

/* Finds the outermost loops among the edges that are left. Returns whether there were any. */
static bool peel(struct graph *graph)
{
    size_t known = graph->loops.count;
    struct node *nodes = graph->nodes;
    find_components(graph);
    pk_vec_each(edge, &graph->edges) {
        if (edge->from == NONE || nodes[edge->from].component != nodes[edge->to].component) {
            nodes[edge->to].inflow += edge->count;
            edge->is_cut = true;
        } else if (!edge->is_cut) {
            uint32_t *loop = loop_of(graph, edge->from);
            if (!*loop) {
                pk_vec_push(&graph->loops, {.header = likely_header(graph, edge->from)});
                *loop = (uint32_t)graph->loops.count;
            }
            edge->loop = *loop;
        }
    }
    for (uint32_t id = 0; id < graph->count; id++) {
        if (!*loop_of(graph, id))
            continue;
        struct loop *loop = &graph->loops.items[*loop_of(graph, id) - 1];
        loop->entries += nodes[id].inflow;
        if (nodes[id].inflow > nodes[loop->header].inflow)
            loop->header = id;
    }
    for (size_t i = known; i < graph->loops.count; i++) {
        struct loop *loop = &graph->loops.items[i];
        /* In unnamed code, a second entry may be the way back from a call within the loop. */
        if (!graph->stretches[loop->header].is_named && nodes[loop->header].inflow < loop->entries)
            loop->entries = 0;
    }
    pk_vec_each(edge, &graph->edges)
        edge->is_cut = edge->is_cut || edge->to == graph->loops.items[edge->loop - 1].header;
    return graph->loops.count > known;
}

static bool closes_better(const struct loop *loop, const struct edge *edge)
{
    if (!loop->closing)
        return true;
    int order = PK_COMPARE(edge->to == loop->header, loop->closing->to == loop->header);
    return order ? order > 0 : edge->count > loop->closing->count;
}

static void mark_loops(struct graph *graph)
{
    pk_vec_each(edge, &graph->edges)
        if (edge->loop && edge->to <= edge->from &&
            closes_better(&graph->loops.items[edge->loop - 1], edge))
            graph->loops.items[edge->loop - 1].closing = edge;
    pk_vec_each(loop, &graph->loops) {
        if (!loop->closing)
            continue;
        struct pk_stretch *last = &graph->stretches[loop->closing->from];
        uint64_t iterations = graph->stretches[loop->header].executions;
        if (iterations > last->loop.iterations) {
            last->loop = (struct pk_loop){iterations, loop->entries};
            last->loop_target = graph->stretches[loop->closing->to].place.offset;
        }
    }
}

void pk_find_loops(struct pk_flow *flow, const struct pk_branch_sites *sites)
{
    PK_CLEANUP(graph_deinit)
    struct graph graph = {flow, sites, flow->stretches.items, (uint32_t)flow->stretches.count,
                          .nodes = pk_alloc(flow->stretches.count, sizeof(struct node))};
    add_edges(&graph);
    for (unsigned depth = 0; depth < DEEPEST_NESTING; depth++)
        if (!peel(&graph))
            break;
    mark_loops(&graph);
}
