/* The parts of the Perfetto writer. Times stay on the recording's clock. */
#pragma once

#include "perfetto.pb-c.h"
#include "reporters/export/protobuf.h"
#include "reporters/model/timeline/timeline_spans.h"

/* The sequence of packets that need no interned data. Each sampled event has one after it. */
#define PK_PERFETTO_PLAIN_SEQUENCE 1U

/* Sets the packet's sequence, and its time unless that is PK_NO_TIME. */
void pk_perfetto_write_packet(struct pk_output *out, Perfetto__TracePacket *packet,
                              uint32_t sequence, uint64_t time_ns);

/* ---- Samples ---- */

struct pk_perfetto_samples;

struct pk_perfetto_samples *pk_perfetto_samples_create(struct pk_output *out,
                                                       const struct pk_timeline *timeline);
void pk_perfetto_samples_destroy(struct pk_perfetto_samples *samples);

void pk_perfetto_write_sample(struct pk_perfetto_samples *samples,
                              const struct pk_timeline_sample *sample, const char *event_name);
void pk_perfetto_write_loss(struct pk_output *out, const struct pk_loss *loss);

/* ---- Tracks, with their slices and instants ---- */

struct pk_perfetto_tracks;

struct pk_perfetto_tracks *pk_perfetto_tracks_create(struct pk_output *out,
                                                     const struct pk_timeline *timeline);
void pk_perfetto_tracks_destroy(struct pk_perfetto_tracks *tracks);

/* Names the task's thread and process, if that has not been done. */
void pk_perfetto_introduce(struct pk_perfetto_tracks *tracks, uint32_t task);

/* The uuid of the task's track, or of its CPU's where it is no one thread. */
uint64_t pk_perfetto_track_of(struct pk_perfetto_tracks *tracks, struct pk_track track);

void pk_perfetto_describe(struct pk_perfetto_tracks *tracks, uint64_t uuid,
                          Perfetto__TrackDescriptor *descriptor);
void pk_perfetto_write_event(struct pk_perfetto_tracks *tracks, uint64_t uuid, uint64_t time_ns,
                             Perfetto__TrackEvent *event);

/* A call's slice is written with those of its callers. */
void pk_perfetto_add_call(struct pk_perfetto_tracks *tracks,
                          const struct pk_timeline_sample *sample);

/* At the end of a run: writes the calls whose callers never came. */
void pk_perfetto_flush_calls(struct pk_perfetto_tracks *tracks);

/* `text` is the event's message. */
void pk_perfetto_write_instant(struct pk_perfetto_tracks *tracks, struct pk_track track,
                               uint64_t time_ns, const char *name, struct pk_bytes text);

/* Perfetto counts samples and does not weigh them, so unsampled time is an instant. */
void pk_perfetto_write_unsampled(struct pk_perfetto_tracks *tracks,
                                 const struct pk_timeline_sample *sample);

/* ---- Spans ---- */

struct pk_perfetto_spans;

struct pk_perfetto_spans *pk_perfetto_spans_create(struct pk_perfetto_tracks *tracks,
                                                   struct pk_timeline_spans *source);
void pk_perfetto_spans_destroy(struct pk_perfetto_spans *spans);

/* For any span but a running one. */
void pk_perfetto_write_span(struct pk_perfetto_spans *spans, const struct pk_span *span,
                            uint32_t task);

/* ---- Thread states ---- */

struct pk_perfetto_states;

struct pk_perfetto_states *pk_perfetto_states_create(struct pk_output *out,
                                                     const struct pk_timeline *timeline);
void pk_perfetto_states_destroy(struct pk_perfetto_states *states);

/* A span may come several times while it is open. */
void pk_perfetto_add_state(struct pk_perfetto_states *states, const struct pk_span *span,
                           uint32_t task, bool has_ended);

/* After each step: writes the changes in time order. */
void pk_perfetto_flush_states(struct pk_perfetto_states *states);
