#include "reporters/view/script/data_source.h"

#include <linux/perf_event.h>

/* Alternatives, joined by "or". */
struct list {
    struct pk_output *out;
    bool begun;
};

static struct list begin_list(const char *title, struct pk_output *out)
{
    pk_output_text(out, title);
    return (struct list){out, false};
}

static void add_name(struct list *list, const char *name)
{
    pk_output_text(list->out, list->begun ? " or " : "");
    pk_output_text(list->out, name);
    list->begun = true;
}

/* `names` has one for each bit; "" for those that end_list() writes. */
static void add_bits(struct list *list, uint64_t bits, const char *const *names)
{
    for (; *names; names++, bits >>= 1)
        if (bits & 1 && **names)
            add_name(list, *names);
}

static void end_list(struct list *list, bool hit, bool miss)
{
    pk_output_text(list->out, list->begun ? "" : "N/A");
    pk_output_text(list->out, hit ? " hit" : "");
    pk_output_text(list->out, miss ? " miss" : "");
}

/* The kernel states the level twice: as the older bits, and as a number. */
static void write_level(union perf_mem_data_src source, struct pk_output *out)
{
    static const char *const bits[] = {"N/A",
                                       "",
                                       "",
                                       "L1",
                                       "LFB/MAB",
                                       "L2",
                                       "L3",
                                       "Local RAM",
                                       "Remote RAM (1 hop)",
                                       "Remote RAM (2 hops)",
                                       "Remote Cache (1 hop)",
                                       "Remote Cache (2 hops)",
                                       "I/O",
                                       "Uncached",
                                       NULL};
    static const char *const numbers[16] = {"",        "L1",  "L2",       "L3",  "L4",  "L2 MHB",
                                            "MSC",     "L0",  "Uncached", "CXL", "I/O", "Any cache",
                                            "LFB/MAB", "RAM", "PMEM",     "N/A"};
    struct list list = begin_list(source.mem_remote ? "|LVL Remote " : "|LVL ", out);
    add_bits(&list, source.mem_lvl, bits);
    if (source.mem_lvl_num)
        add_name(&list, numbers[source.mem_lvl_num]);
    end_list(&list, source.mem_lvl & PERF_MEM_LVL_HIT, source.mem_lvl & PERF_MEM_LVL_MISS);
}

void pk_write_data_source(uint64_t data_source, struct pk_output *out)
{
    static const char *const operations[] = {"N/A", "LOAD", "STORE", "PFETCH", "EXEC", NULL};
    static const char *const snoops[] = {"N/A", "None", "Hit", "Miss", "HitM", "Fwd", "Peer", NULL};
    static const char *const tlbs[] = {"N/A", "", "", "L1", "L2", "Walker", "Fault", NULL};
    union perf_mem_data_src source = {.val = data_source};

    struct list list = begin_list("|OP ", out);
    add_bits(&list, source.mem_op, operations);
    end_list(&list, false, false);
    write_level(source, out);
    list = begin_list("|SNP ", out);
    add_bits(&list, source.mem_snoop | (uint64_t)source.mem_snoopx << 5, snoops);
    end_list(&list, false, false);
    list = begin_list("|TLB ", out);
    add_bits(&list, source.mem_dtlb, tlbs);
    end_list(&list, source.mem_dtlb & PERF_MEM_TLB_HIT, source.mem_dtlb & PERF_MEM_TLB_MISS);
    pk_output_printf(out, "|LCK %s|BLK %s%s%s",
                     source.mem_lock & PERF_MEM_LOCK_NA ? "N/A"
                     : source.mem_lock                  ? "Yes"
                                                        : "No",
                     source.mem_blk & (PERF_MEM_BLK_DATA | PERF_MEM_BLK_ADDR) ? "" : " N/A",
                     source.mem_blk & PERF_MEM_BLK_DATA ? " Data" : "",
                     source.mem_blk & PERF_MEM_BLK_ADDR ? " Addr" : "");
}
