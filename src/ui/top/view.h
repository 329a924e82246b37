/* The views of `top`. They draw the model, and change only its scroll positions and heights. */
#pragma once

#include "ui/screen.h"
#include "ui/top/model.h"

void view_draw(struct model *model, struct screen *screen, void (*append_help)(struct buffer *out));

/* A band of rows across the screen. Text continues at column `x` of row `y`. */
struct area {
    struct screen *screen;
    int columns, y, height, x;
};

/* The parts that view_draw() calls, in view_tables.c and view_flame.c. */
void view_draw_panes(const struct model *model, struct area area);
void view_draw_flame(const struct model *model, struct area area);
void view_name_box(const struct model *model, uint32_t id, bool with_location, struct buffer *out);
