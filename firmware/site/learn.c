/* Learns each channel's normal range, and an alarm threshold. The newest mode is in RAM, and earlier ones in the store. */
enum { SLACK = OWN_COLUMN, THRESHOLD = 2 * WATCHED }; /* a mode is its ranges, and then its threshold */

static uint8_t phiq_learn_start(phiq_site_t *site, uint8_t further)
{
    if (!further || site->status == AS_LOGGED) {
        site->head.earlier = 0;
        site->head.unlike = NO_CHANNEL;
    } else if (site->status == READY) {
        if (site->unsaved || site->head.earlier == MODES - 1) {
            return 0;
        }
        site->head.earlier++;
    }
    phiq_site_start(site);
    return 1;
}

static void phiq_site_as_logged(phiq_site_t *site)
{
    for (uint8_t k = 0; k < THRESHOLD; k++) {
        site->ranges[k] = phiq_site_limit(k / 2u, (uint8_t)(LOGGED_LOW + k % 2u));
    }
    site->ranges[THRESHOLD] = (phiq_kept_t)((uint32_t)LEAST_PEAK * MARGIN >> MARGIN_SHIFT);
    site->head.earlier = 0;
    site->status = AS_LOGGED;
}

OUT_OF_LINE static phiq_kept_t phiq_learn_number(const phiq_site_t *site, uint8_t mode, uint8_t k)
{
    phiq_kept_t number = site->ranges[k];
    if (mode != site->head.earlier) {
        phiq_site_copy(site, &number, (uint16_t)(ENTRIES_AT + mode * ENTRY_SIZE + k * KEPT_SIZE), KEPT_SIZE);
    }
    return number;
}

/* Stores how many steps each value is from the middle of a mode's range, and returns the distance. It does not divide. */
static int16_t phiq_learn_distance(const phiq_site_t *site, uint8_t mode, const phiq_watched_t *values, uint8_t *symbols)
{
    int16_t sum = 0;
    for (uint8_t channel = 0; channel < WATCHED; channel++) {
        const phiq_span_t low = (phiq_span_t)phiq_learn_number(site, mode, (uint8_t)(2u * channel));
        const phiq_span_t width = (phiq_span_t)((phiq_span_t)phiq_learn_number(site, mode, (uint8_t)(2u * channel + 1u)) - low);
        const phiq_span_t step = (phiq_span_t)(width / (2u * STEPS) + (phiq_span_t)phiq_site_limit(channel, SLACK));
        const phiq_kept_t middle = (phiq_kept_t)(low + width / 2u), value = *values++;
        phiq_span_t left = (phiq_span_t)(value < middle ? (phiq_span_t)middle - (phiq_span_t)value : (phiq_span_t)value - (phiq_span_t)middle);
        uint8_t symbol = 0;
        for (; symbol < FARTHEST && left >= step; symbol++) {
            left = (phiq_span_t)(left - step);
        }
        *symbols++ = symbol;
        sum = (int16_t)(sum + symbol + (symbol > STEPS ? BEYOND * (symbol - STEPS) : 0));
    }
    return sum;
}

/* Notes which end of its range each value is nearer. After an early fault, the second half keeps to one side. */
static void phiq_learn_note_sides(phiq_site_t *site, const phiq_watched_t *values)
{
    const phiq_kept_t *range = site->ranges;
    for (uint8_t channel = 0; channel < WATCHED; channel++, range += 2) {
        const phiq_span_t value = (phiq_span_t)values[channel];
        const uint8_t lower = (phiq_span_t)(value - (phiq_span_t)range[0]) < (phiq_span_t)((phiq_span_t)range[1] - value);
        const uint8_t earlier = site->count > STRETCH / 2 ? site->sides[channel] : 0u;
        site->sides[channel] = (uint8_t)(earlier | (lower ? LOWER_SIDE : UPPER_SIDE));
    }
}

/* Adds a sample to the stretch. Each is measured before it widens the ranges, as a later sample will be. */
static int16_t phiq_learn_add(phiq_site_t *site, const phiq_watched_t *values, uint8_t *symbols)
{
    phiq_kept_t *const peak = &site->ranges[THRESHOLD];
    int16_t distance;
    if (site->count == 0) {
        phiq_site_widen(site, values);
        *peak = LEAST_PEAK;
    }
    distance = phiq_learn_distance(site, site->head.earlier, values, symbols);
    phiq_site_widen(site, values);
    phiq_learn_note_sides(site, values);
    if (site->count >= STRETCH / 2 && distance > (int16_t)*peak) {
        *peak = (phiq_kept_t)distance;
    }
    if (++site->count == STRETCH) {
        site->count = 0;
        site->status = UNSTEADY;
        site->channel = NO_CHANNEL;
        if (*peak <= MOST_PEAK) {
            *peak = (phiq_kept_t)((uint32_t)*peak * MARGIN >> MARGIN_SHIFT);
            phiq_site_judge(site);
        }
    }
    return distance;
}

/* Returns the least, over the modes, of the distance past the threshold. The symbols are those of that mode. */
static int16_t phiq_learn_score(const phiq_site_t *site, const phiq_watched_t *values, uint8_t *symbols)
{
    int16_t least = INT16_MAX;
    uint8_t nearest = 0;
    for (uint8_t mode = 0; mode <= site->head.earlier; mode++) {
        const int16_t distance = phiq_learn_distance(site, mode, values, symbols);
        const int16_t score = (int16_t)(distance - (int16_t)phiq_learn_number(site, mode, THRESHOLD));
        if (score < least) {
            least = score;
            nearest = mode;
        }
    }
    if (nearest != site->head.earlier) {
        (void)phiq_learn_distance(site, nearest, values, symbols);
    }
    return least;
}
