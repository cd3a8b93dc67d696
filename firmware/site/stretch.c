/* Watches a stretch of samples at the site, and judges whether the node may adapt to it. */
enum { AS_LOGGED, READY, TAKING, UNSTEADY, STUCK, NO_CHANNEL = 255 };
enum { LOWER_SIDE = 1, UPPER_SIDE, BOTH_SIDES };
enum { WIDEST, STUCK_BELOW, LOGGED_LOW, LOGGED_HIGH, OWN_COLUMN }; /* the columns of phiq_site_limits */

OUT_OF_LINE static phiq_kept_t phiq_site_limit(uint8_t channel, uint8_t column)
{
    return (phiq_kept_t)READ_KEPT(&phiq_site_limits[channel * COLUMNS + column]);
}

static void phiq_site_start(phiq_site_t *site)
{
    site->status = TAKING;
    site->channel = NO_CHANNEL;
    site->count = 0;
    site->unsaved = 0;
}

/* Widens each channel's range to hold its value. The first sample of a stretch is the whole range. */
static void phiq_site_widen(phiq_site_t *site, const phiq_watched_t *values)
{
    phiq_kept_t *range = site->ranges;
    for (uint8_t channel = 0; channel < WATCHED; channel++, range += 2) {
        const phiq_kept_t value = values[channel];
        if (site->count == 0 || value < range[0]) {
            range[0] = value;
        }
        if (site->count == 0 || value > range[1]) {
            range[1] = value;
        }
    }
}

/* Ends a stretch. The node is then ready, or else it starts another, and its status says why. */
static void phiq_site_judge(phiq_site_t *site)
{
    const phiq_kept_t *range = site->ranges;
    uint8_t unlike = site->head.unlike;
    for (uint8_t channel = 0; channel < WATCHED; channel++, range += 2) {
        const phiq_kept_t low = range[0], high = range[1];
        const phiq_span_t width = (phiq_span_t)((phiq_span_t)high - (phiq_span_t)low);
        const phiq_span_t widest = (phiq_span_t)phiq_site_limit(channel, WIDEST);
        const phiq_kept_t middle = (phiq_kept_t)((phiq_span_t)low + width / 2u);
        const uint8_t wide = width > widest / UNLIKE_SHARE;
        site->channel = channel;
        if (width == 0 && (low < phiq_site_limit(channel, STUCK_BELOW) || low == HIGHEST)) {
            site->status = STUCK;
            return;
        }
        if (width > widest || (wide && SIDES(site, channel) != BOTH_SIDES)) {
            site->status = UNSTEADY;
            return;
        }
        if (unlike == NO_CHANNEL && (wide || middle < phiq_site_limit(channel, LOGGED_LOW) ||
                                     middle > phiq_site_limit(channel, LOGGED_HIGH))) {
            unlike = channel;
        }
    }
    site->status = READY;
    site->head.unlike = unlike;
    site->unsaved = 1;
}
