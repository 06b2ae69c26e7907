#include "recorder/events/terms.h"

#include <ctype.h>
#include <errno.h>

#include "recorder/events/generic.h"
#include "recorder/events/pmu.h"

enum {
    MOST_PRECISE = 3
};

static const char *const branch_filters[] = {
    [PERF_SAMPLE_BRANCH_USER_SHIFT] = "u",
    [PERF_SAMPLE_BRANCH_KERNEL_SHIFT] = "k",
    [PERF_SAMPLE_BRANCH_HV_SHIFT] = "hv",
    [PERF_SAMPLE_BRANCH_ANY_SHIFT] = "any",
    [PERF_SAMPLE_BRANCH_ANY_CALL_SHIFT] = "any_call",
    [PERF_SAMPLE_BRANCH_ANY_RETURN_SHIFT] = "any_ret",
    [PERF_SAMPLE_BRANCH_IND_CALL_SHIFT] = "ind_call",
    [PERF_SAMPLE_BRANCH_ABORT_TX_SHIFT] = "abort_tx",
    [PERF_SAMPLE_BRANCH_IN_TX_SHIFT] = "in_tx",
    [PERF_SAMPLE_BRANCH_NO_TX_SHIFT] = "no_tx",
    [PERF_SAMPLE_BRANCH_COND_SHIFT] = "cond",
    [PERF_SAMPLE_BRANCH_CALL_STACK_SHIFT] = "stack",
    [PERF_SAMPLE_BRANCH_IND_JUMP_SHIFT] = "ind_jmp",
    [PERF_SAMPLE_BRANCH_CALL_SHIFT] = "call",
    [PERF_SAMPLE_BRANCH_NO_FLAGS_SHIFT] = "no_flags",
    [PERF_SAMPLE_BRANCH_NO_CYCLES_SHIFT] = "no_cycles",
    [PERF_SAMPLE_BRANCH_TYPE_SAVE_SHIFT] = "save_type",
    [PERF_SAMPLE_BRANCH_HW_INDEX_SHIFT] = "hw_index",
    [PERF_SAMPLE_BRANCH_PRIV_SAVE_SHIFT] = "priv",
    NULL,
};

struct pk_error *pk_parse_branch_filter(const char *text, void *field)
{
    PK_AUTO_FREE char *copy = pk_strdup(text);
    uint64_t *filter = field;
    for (char *rest = copy; rest;) {
        int bit;
        PK_TRY(pk_parse_choice(strsep(&rest, ","), branch_filters, &bit));
        *filter |= 1ULL << bit;
    }
    if (!(*filter & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL))
        *filter |= PERF_SAMPLE_BRANCH_ANY;
    return NULL;
}

struct pk_error *pk_parse_stack_method(const char *text, enum pk_stack_method *method)
{
    static const char *const names[] = {"none", "dwarf", "fp", "lbr", NULL};
    int index = 0;
    if (strcmp(text, "no") != 0)
        PK_TRY(pk_parse_choice(text, names, &index));
    *method = (enum pk_stack_method)(PK_STACKS_NONE + index);
    return NULL;
}

static struct pk_error *apply_number(struct pk_request *request, const char *pmu, const char *key,
                                     const char *text)
{
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 0);
    if (!isdigit((unsigned char)*text) || *end || errno)
        return pk_fail_usage("the term '%s' needs a number, not '%s'", key, text);
    __u64 *config = pk_config_named(&request->attr, key);
    bool is_frequency = strcmp(key, "freq") == 0;
    if (config) {
        *config = value;
    } else if (is_frequency || strcmp(key, "period") == 0) {
        request->attr.freq = is_frequency && value;
        request->attr.sample_period = value;
    } else if (pmu) {
        return pk_pmu_set_field(pmu, key, value, &request->attr);
    } else {
        return pk_fail_usage("unknown term '%s'; use period, freq, call-graph or name", key);
    }
    return NULL;
}

/* A term with no value: one of the PMU's events, a generic event on that PMU, or a flag. */
static struct pk_error *apply_word(struct pk_request *request, const char *pmu, const char *word)
{
    PK_AUTO_FREE char *meaning = pmu ? pk_pmu_event_terms(pmu, word) : NULL;
    if (meaning && strcmp(meaning, word) != 0)
        return pk_request_apply_terms(request, pmu, meaning);
    PK_CLEANUP(pk_requests_deinit) pk_request_vec generic = {0};
    if (!pmu || !pk_generic_find(word, &generic) || generic.items->attr.type == PERF_TYPE_SOFTWARE)
        return apply_number(request, pmu, word, "1");
    request->attr.config = generic.items->attr.config | (uint64_t)request->attr.type
                                                            << PERF_PMU_TYPE_SHIFT;
    request->attr.type = generic.items->attr.type;
    return NULL;
}

static struct pk_error *apply_term(struct pk_request *request, const char *pmu, char *term)
{
    char *value = term;
    const char *key = strsep(&value, "=");
    if (!value)
        return apply_word(request, pmu, key);
    if (strcmp(key, "name") == 0) {
        free(request->name);
        request->name = pk_strdup(value);
        return NULL;
    }
    if (strcmp(key, "call-graph") == 0)
        return pk_parse_stack_method(value, &request->stacks);
    /* A named event leaves this field for the user to give. */
    return strcmp(value, "?") == 0 ? NULL : apply_number(request, pmu, key, value);
}

struct pk_error *pk_request_apply_terms(struct pk_request *request, const char *pmu,
                                        const char *terms)
{
    PK_AUTO_FREE char *copy = pk_strdup(terms);
    for (char *rest = copy; rest && *rest;)
        PK_TRY(apply_term(request, pmu, strsep(&rest, ",")));
    return NULL;
}

bool pk_is_modifiers(const char *text)
{
    return *text && !text[strspn(text, "ukhIGHpPSDe")];
}

static void choose_levels(struct pk_request *request, const char *modifiers)
{
    struct perf_event_attr *attr = &request->attr;
    if (!request->levels_chosen)
        attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = 1;
    request->levels_chosen = true;
    attr->exclude_user &= !strchr(modifiers, 'u');
    attr->exclude_kernel &= !strchr(modifiers, 'k');
    attr->exclude_hv &= !strchr(modifiers, 'h');
}

struct pk_error *pk_request_apply_modifiers(struct pk_request *request, const char *modifiers)
{
    if (*modifiers && !pk_is_modifiers(modifiers))
        return pk_fail_usage("'%s' has a modifier other than u k h I G H p P S D e", modifiers);
    struct perf_event_attr *attr = &request->attr;
    if (strpbrk(modifiers, "ukh"))
        choose_levels(request, modifiers);
    if (strpbrk(modifiers, "GH")) {
        attr->exclude_guest = !strchr(modifiers, 'G');
        attr->exclude_host = !strchr(modifiers, 'H');
    }
    attr->exclude_idle |= !!strchr(modifiers, 'I');
    attr->pinned |= !!strchr(modifiers, 'D');
    attr->exclusive |= !!strchr(modifiers, 'e');
    request->reads_group |= !!strchr(modifiers, 'S');
    for (const char *at = modifiers; (at = strchr(at, 'p')); at++) {
        if (attr->precise_ip == MOST_PRECISE)
            return pk_fail_usage("the modifier p goes up to ppp");
        attr->precise_ip++;
    }
    if (strchr(modifiers, 'P')) {
        request->most_precise = true;
        attr->precise_ip = MOST_PRECISE;
    }
    return NULL;
}
