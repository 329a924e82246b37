/* Events for people. Any text in one may be a target's, so control characters are escaped. */
#pragma once

#include "event/event.h"

/* One line, without its time or its end. The event's kind must be known. */
void event_summarize(const json_t *event, struct buffer *out);
/* The indented lines that follow the summary. */
void event_detail(const json_t *event, struct buffer *out);

/* For the kinds. The first appends nothing, not even `before`, if the member is missing. */
void event_put_text(struct buffer *out, const char *before, const json_t *object, const char *key);
void event_put_frame(struct buffer *out, const json_t *frame);
/* The line that heads a thread's frames. */
void event_put_thread(struct buffer *out, const json_t *thread);
/* Threads with equal stacks share one copy. */
void event_put_threads(struct buffer *out, const json_t *threads);
void event_put_frames(struct buffer *out, const json_t *frames);
