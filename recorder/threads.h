/* The recorder's own threads. */
#pragma once

/*
 * Where it is allowed, keeps a busy machine from starving the calling thread. Threads that it
 * starts later have no such favour.
 */
void pk_favor_this_thread(void);
