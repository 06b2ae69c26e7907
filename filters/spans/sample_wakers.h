/*
 * Who ended the wait that an off-CPU sample is a piece of. The early pieces of a long wait come
 * before its wake-up, so the answer is a ticket, which stays open until then.
 */
#pragma once

#include "filters/spans/spans.h"

struct pk_wakers;

struct pk_wakers *pk_wakers_create(void);
void pk_wakers_destroy(struct pk_wakers *wakers);

/* As pk_spans_wants(), pk_spans_add() and the rest. Give it the records before any selection. */
uint32_t pk_wakers_wants(const struct pk_wakers *wakers);
void pk_wakers_add(struct pk_wakers *wakers, const struct pk_run *run,
                   const struct pk_dictionary *dictionary, const struct pk_batch *batch);
void pk_wakers_end_segment(struct pk_wakers *wakers);
void pk_wakers_end_run(struct pk_wakers *wakers);

/* For a sample of the latest batch; 0 if the thread has no known wait. */
uint32_t pk_wakers_find(const struct pk_wakers *wakers, int32_t tid, uint64_t time_ns);

/* No ticket is open after its run's end. */
bool pk_wakers_is_open(const struct pk_wakers *wakers, uint32_t ticket);

/* As pk_waker_name(), for a ticket that is not open. It lasts as long as `wakers`. */
const char *pk_wakers_name(const struct pk_wakers *wakers, uint32_t ticket);

/* Writes the value of the dimension `waker`: a thread's name, or an interrupt's in brackets. */
void pk_waker_name(const struct pk_spans *spans, const struct pk_waker *waker, char *name,
                   size_t size);
