/* The still picture. It has no script, and the colours of the page's light theme. */
#include <math.h>

#include "format/command/escape.h"
#include "reporters/view/page/outline.h"
#include "reporters/view/table/cell.h"

enum {
    WIDTH = 1200,
    MARGIN = 12,
    PLOT_WIDTH = WIDTH - 2 * MARGIN,
    ROW_HEIGHT = 18,
    TEXT_INSET = 4,
};

static const double thinnest_px = 0.25, thinnest_outlined_px = 7, character_px = 6.7;
/* As in web/painter.js. */
static const double least_full_change = 0.05, least_strength = 0.15;

struct picture {
    const struct pk_flame *flame;
    struct pk_output *out;
    const char *unit;
    unsigned top;
    double whole_cost;
    double full_change; /* that has the strongest colour */
};

/* Its change, if pkdiff finds that its function changed that way. A share has no verdict. */
static double sure_change(const struct pk_flame *flame, const struct pk_flame_box *box)
{
    double change = box->costs[PK_FLAME_NEW] - box->costs[PK_FLAME_BASE];
    int direction = change > 0 ? 1 : -1;
    /* All of an inverted stack is the own cost of its first function. */
    bool inverted = flame->options.inverted;
    const struct pk_flame_verdict *self =
        pk_flame_verdicts_find(&flame->verdicts, 0, inverted ? box->topmost : box->function, false);
    const struct pk_flame_verdict *total =
        inverted ? NULL : pk_flame_verdicts_find(&flame->verdicts, 0, box->function, true);
    bool is_sure = pk_flame_verdict_direction(self) == direction ||
                   pk_flame_verdict_direction(total) == direction;
    return is_sure || flame->by_share ? change : 0;
}

static void write_text(struct pk_output *out, const char *text)
{
    pk_escape_markup(out, text, strlen(text));
}

/* As much of `text` as fits, cut between characters. */
static void write_fitted(struct pk_output *out, const char *text, double room_px)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output plain = PK_OUTPUT_IN_MEMORY;
    pk_escape_plain(&plain, text, strlen(text));
    const char *shown = pk_output_string(&plain);
    size_t columns = (size_t)(room_px / character_px), size = plain.text.count;
    bool cut = pk_text_width(shown, size) > columns;
    if (cut)
        size = PK_MIN(size, columns * 4);
    while (cut && size && ((shown[size] & 0xc0) == 0x80 || pk_text_width(shown, size) >= columns))
        size--;
    pk_escape_markup(out, shown, size);
    pk_output_text(out, cut ? "…" : "");
}

/* In hexadecimal, since not every program that draws SVG knows hsl(). */
static void write_color(struct pk_output *out, double hue, double saturation, double lightness)
{
    double reach = saturation / 100 * fmin(lightness, 100 - lightness);
    pk_output_char(out, '#');
    for (unsigned channel = 0; channel < 3; channel++) {
        double sector = fmod(8 * channel + hue / 30, 12);
        double level = lightness - reach * fmax(-1, fmin(1, fmin(sector - 3, 9 - sector)));
        pk_output_hex(out, (uint64_t)lround(level * 2.55), 2, '0');
    }
}

static void write_change_color(const struct picture *picture, double change)
{
    double strength = change != 0 ? fabs(change) / picture->full_change : 0;
    if (picture->flame->by_share) {
        write_color(picture->out, change > 0 ? 28 : 255, 90 * sqrt(strength), 90 - 16 * strength);
        return;
    }
    strength = change != 0 ? fmax(strength, least_strength) : 0;
    write_color(picture->out, change > 0 ? 6 : 214, 90 * sqrt(strength), 90 - 25 * strength);
}

static void write_fill(const struct picture *picture, const struct pk_flame_box *box)
{
    const struct pk_flame_function *function = &picture->flame->functions.list.items[box->function];
    struct pk_flame_color color = pk_flame_function_color(function);
    if (picture->flame->side_count > 1) {
        write_change_color(picture, sure_change(picture->flame, box));
    } else if (function->style == PK_CODE_OTHER) {
        write_color(picture->out, 0, 0, 80 + color.shade);
    } else {
        bool is_green = color.hue > 70 && color.hue < 190;
        write_color(picture->out, color.hue, is_green ? 56 : 86, 69 + color.shade);
    }
}

static void write_cost(const struct picture *picture, double cost)
{
    pk_show_number(picture->out, cost,
                   picture->flame->by_share ? PK_STYLE_PERCENT : PK_STYLE_PERIOD, picture->unit);
}

static void write_tooltip(const struct picture *picture, const struct pk_flame_box *box)
{
    const struct pk_flame_function *function = &picture->flame->functions.list.items[box->function];
    struct pk_output *out = picture->out;
    pk_output_text(out, "<title>");
    write_text(out, function->name);
    pk_output_char(out, '\n');
    if (function->dso) {
        write_text(out, function->dso);
        pk_output_char(out, '\n');
    }
    if (picture->flame->side_count > 1) {
        write_cost(picture, box->costs[PK_FLAME_BASE]);
        pk_output_text(out, " → ");
    }
    write_cost(picture, box->costs[PK_FLAME_NEW]);
    if (picture->flame->side_count == 1 && picture->whole_cost > 0)
        pk_output_printf(out, ", %.2f%%", 100 * box->costs[PK_FLAME_NEW] / picture->whole_cost);
    pk_output_text(out, "</title>");
}

/* Without this, children too thin to draw would pass for the frame's own time. */
static void write_thin_children(const struct picture *picture, const struct pk_flame_box *box)
{
    double width = (box->thin_end - box->start) * PLOT_WIDTH;
    if (width >= 1)
        pk_output_printf(
            picture->out,
            "<rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" fill=\"#e7e6e2\"/>\n",
            MARGIN + box->start * PLOT_WIDTH, picture->top + (box->depth + 1) * ROW_HEIGHT, width,
            ROW_HEIGHT - 1);
}

static void write_box(const struct picture *picture, const struct pk_flame_box *box)
{
    struct pk_output *out = picture->out;
    double x = MARGIN + box->start * PLOT_WIDTH, width = box->width * PLOT_WIDTH;
    unsigned y = picture->top + box->depth * ROW_HEIGHT;
    bool is_outlined = box->costs[PK_FLAME_NEW] == 0 && box->costs[PK_FLAME_BASE] > 0 &&
                       width > thinnest_outlined_px;
    pk_output_text(out, "<g>");
    write_tooltip(picture, box);
    pk_output_printf(out, "<rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" rx=\"2\" fill=\"",
                     x, y, width > 3 ? width - 1 : width, ROW_HEIGHT - 1);
    write_fill(picture, box);
    pk_output_text(out, is_outlined ? "\" stroke=\"#1f1e1c\" stroke-dasharray=\"3\"/>" : "\"/>");
    if (width > 2 * TEXT_INSET + 3 * character_px) {
        pk_output_printf(out, "<text x=\"%.2f\" y=\"%u\">", x + TEXT_INSET, y + ROW_HEIGHT - 5);
        write_fitted(out, picture->flame->functions.list.items[box->function].name,
                     width - 2 * TEXT_INSET);
        pk_output_text(out, "</text>");
    }
    pk_output_text(out, "</g>\n");
}

static void begin_note(struct picture *picture)
{
    picture->top += ROW_HEIGHT;
    pk_output_printf(picture->out, "<text x=\"%d\" y=\"%u\" fill=\"#68665f\">", MARGIN,
                     picture->top);
}

static void write_heading(struct picture *picture)
{
    const struct pk_flame *flame = picture->flame;
    struct pk_output *out = picture->out;
    picture->top = MARGIN + ROW_HEIGHT;
    pk_output_printf(out, "<text x=\"%d\" y=\"%u\" font-size=\"16\" font-weight=\"bold\">", MARGIN,
                     picture->top);
    write_fitted(out, flame->title, PLOT_WIDTH * 11.0 / 16);
    pk_output_text(out, "</text>\n");
    pk_vec_each(note, &flame->notes.lines) {
        begin_note(picture);
        write_fitted(out, *note, PLOT_WIDTH);
        pk_output_text(out, "</text>\n");
    }
    begin_note(picture);
    if (flame->events.count) {
        write_text(out, flame->events.items[0].event->name);
        pk_output_text(out, ": ");
        write_cost(picture, picture->whole_cost);
    }
    if (flame->side_count > 1) {
        pk_output_text(out, flame->by_share
                                ? "; orange is more and purple less, by up to "
                                : "; grey is unclear, red slower and blue faster, by up to ");
        write_cost(picture, picture->full_change);
    }
    pk_output_text(out, "</text>\n");
    picture->top += MARGIN;
}

void pk_flame_write_svg(const struct pk_flame *flame, struct pk_output *out)
{
    PK_CLEANUP(pk_vec_free) pk_flame_box_vec boxes = {0};
    pk_flame_outline(flame, thinnest_px / PLOT_WIDTH, &boxes);
    const double *whole = boxes.items[0].costs;
    struct picture picture = {
        .flame = flame,
        .out = out,
        .unit = flame->events.count ? flame->events.items[0].event->unit : "samples",
        .whole_cost = whole[PK_FLAME_NEW],
        .full_change = least_full_change * (whole[PK_FLAME_NEW] + whole[PK_FLAME_BASE]) / 2};
    uint32_t depth = 0;
    pk_vec_each(box, &boxes) {
        depth = PK_MAX(depth, box->depth + (box->thin_end > 0));
        picture.full_change = fmax(picture.full_change, fabs(sure_change(flame, box)));
    }

    /* The title, the notes, the event, and the frames from depth 0. */
    size_t height = (flame->notes.lines.count + depth + 3) * ROW_HEIGHT + (size_t)3 * MARGIN;
    pk_output_printf(out,
                     "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
                     "viewBox=\"0 0 %d %zu\" font-family=\"monospace\" font-size=\"11\" "
                     "fill=\"#1f1e1c\">\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
                     WIDTH, height, WIDTH, height);
    write_heading(&picture);
    pk_vec_each(box, &boxes) {
        write_box(&picture, box);
        write_thin_children(&picture, box);
    }
    pk_output_text(out, "</svg>\n");
}
