/* Made by phiq 0.1.0, optimized for speed. mote.h is the manual. */
#include "mote.h"

#ifdef __AVR__ /* where a plain constant would be copied into RAM */
#include <avr/pgmspace.h>
#define IN_FLASH PROGMEM
#define READ8(address) pgm_read_byte(address)
#define READ16(address) pgm_read_word(address)
#define READ32(address) pgm_read_dword(address)
#else
#define IN_FLASH
#define READ8(address) (*(address))
#define READ16(address) (*(address))
#define READ32(address) (*(address))
#endif

/* For each channel: widest, stuck_below, low, high, slack. */
static const uint16_t phiq_site_limits[10] IN_FLASH = {
    80, 20, 250, 350, 2, 80, 20, 250, 350, 2
};

typedef mote_reader_t phiq_reader_t;
typedef mote_writer_t phiq_writer_t;
typedef mote_site_t phiq_site_t;
typedef uint16_t phiq_watched_t;
typedef uint16_t phiq_kept_t;
typedef uint16_t phiq_span_t;
#define WATCHED 2
#define COLUMNS 5
#define HIGHEST 65535
#define STRETCH 32
#define UNLIKE_SHARE 4
#define MODES 8
#define ENTRY_NUMBERS 5
#define SITE_AT 0
#define RECORD_SIZE 88
#define READ_KEPT READ16
#define LEAST_PEAK 6
#define MOST_PEAK 18
#define MARGIN 48u
#define MARGIN_SHIFT 5
#define STEPS 4
#define FARTHEST 31
#define BEYOND 3
#define ENTRY(site) (site)->ranges
#define SIDES(site, channel) (site)->sides[channel]
#define PHIQ_SITE_HASH MOTE_HASH
#ifdef __GNUC__ /* which would copy these functions into each caller, at a cost in flash */
#define OUT_OF_LINE __attribute__((noinline))
#else
#define OUT_OF_LINE
#endif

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

/* Keeps what the node took at its site in two slots, after any calibration. phiq's docs/protocol.md has the layout. */
enum { SITE_VERSION = 3, SITE_GENERATION_AT = SITE_AT + 1, SITE_EARLIER_AT, SITE_UNLIKE_AT, ENTRIES_AT };
enum { KEPT_SIZE = sizeof(phiq_kept_t), ENTRY_SIZE = ENTRY_NUMBERS * KEPT_SIZE };

/* Copies bytes from the slot in use. A number is stored as it is in RAM. */
OUT_OF_LINE static void phiq_site_copy(const phiq_site_t *site, void *to, uint16_t at, uint16_t count)
{
    for (uint8_t *byte = (uint8_t *)to; count > 0; count--) {
        *byte++ = site->read((uint8_t)site->slot, at++);
    }
}

OUT_OF_LINE static uint32_t phiq_site_crc(uint32_t crc, uint8_t byte)
{
    crc ^= byte;
    for (uint8_t bit = 0; bit < 8; bit++) {
        const uint8_t carry = (uint8_t)crc & 1u;
        crc >>= 1;
        if (carry) {
            crc ^= UINT32_C(0xEDB88320);
        }
    }
    return crc;
}

/* The CRC starts from the design's hash, so another design's record fails as a damaged one does. */
OUT_OF_LINE static uint8_t phiq_site_is_whole(phiq_reader_t read, uint8_t slot)
{
    uint32_t crc = PHIQ_SITE_HASH;
    for (uint16_t at = 0; at < RECORD_SIZE; at++) {
        crc = phiq_site_crc(crc, read(slot, at));
    }
    return crc == 0 && read(slot, SITE_AT) == SITE_VERSION && read(slot, SITE_EARLIER_AT) < MODES;
}

/* Takes the newer whole record, unless the calibration in the slot `calibrated` has changed the codes since. */
static uint8_t phiq_site_load(phiq_site_t *site, phiq_reader_t read, int8_t calibrated)
{
    uint8_t found = 0;
    site->read = read;
    site->slot = calibrated;
    for (uint8_t slot = 0; slot < 2; slot++) {
        if (phiq_site_is_whole(read, slot) && (calibrated < 0 || read(slot, 1) == read((uint8_t)calibrated, 1)) &&
            (!found || (uint8_t)(read(1, SITE_GENERATION_AT) - site->head.generation) < 128u)) {
            site->slot = (int8_t)slot;
            phiq_site_copy(site, &site->head, SITE_AT, sizeof site->head);
            found = 1;
        }
    }
    if (found) {
        phiq_site_copy(site, ENTRY(site), (uint16_t)(ENTRIES_AT + site->head.earlier * ENTRY_SIZE), ENTRY_SIZE);
        site->status = READY;
    }
    return found;
}

/* Returns a byte of the record that is to be saved, other than its CRC. */
static uint8_t phiq_site_byte(const phiq_site_t *site, uint16_t at)
{
    const uint16_t newest = (uint16_t)(ENTRIES_AT + site->head.earlier * ENTRY_SIZE);
    if ((uint16_t)(at - SITE_AT) < sizeof site->head) {
        return ((const uint8_t *)&site->head)[at - SITE_AT];
    }
    if (at < newest) { /* any calibration, and the earlier modes */
        return site->slot < 0 ? 0 : site->read((uint8_t)site->slot, at);
    }
    return at < newest + ENTRY_SIZE ? ((const uint8_t *)ENTRY(site))[at - newest] : 0xFF; /* as a blank EEPROM is */
}

/* Writes the slot that is not in use, from its first byte to its CRC. Until that is whole, the other one stands. */
static uint8_t phiq_site_save(phiq_site_t *site, phiq_writer_t write)
{
    const uint8_t to = site->slot == 0;
    uint32_t crc = PHIQ_SITE_HASH;
    uint8_t word[4];
    site->head.generation++;
    for (uint16_t at = 0; at < RECORD_SIZE; at++) {
        /* Adding a CRC's own low byte shifts it down, so its last four turns give its four bytes. */
        crc = phiq_site_crc(crc, word[at % 4u] = at < RECORD_SIZE - 4 ? phiq_site_byte(site, at) : (uint8_t)crc);
        if (at % 4u == 3) {
            write(to, (uint16_t)(at - 3u), word);
        }
    }
    /* A store that took no writes at all still has an older record, whose generation gives it away. */
    if (phiq_site_is_whole(site->read, to) && site->read(to, SITE_GENERATION_AT) == site->head.generation) {
        site->slot = (int8_t)to;
        site->unsaved = 0;
    } else {
        site->head.generation--;
    }
    return !site->unsaved;
}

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

uint8_t mote_learn(mote_state_t *state, uint8_t further)
{
    return phiq_learn_start(&state->site, further);
}

int8_t mote_load(mote_state_t *state, mote_reader_t read)
{
    (void)phiq_site_load(&state->site, read, -1);
    return state->site.slot;
}

uint8_t mote_save(mote_state_t *state, mote_writer_t write)
{
    return state->site.unsaved && state->site.read && phiq_site_save(&state->site, write);
}

void mote_as_logged(mote_state_t *state)
{
    phiq_site_as_logged(&state->site);
    state->site.unsaved = 0;
}


void mote_init(mote_state_t *state, uint32_t seed)
{
    for (uint8_t channel = 0; channel < MOTE_CHANNELS; channel++) {
        state->symbols[channel] = 0;
    }
    state->score = 0;
    state->site.read = 0;
    state->site.slot = -1;
    state->site.head.version = SITE_VERSION;
    state->site.head.generation = 0;
    (void)mote_learn(state, 0);
    (void)seed;
}

uint8_t mote_step(mote_state_t *state, const mote_code_t codes[MOTE_CHANNELS])
{
    if (state->site.status > READY) {
        state->score = phiq_learn_add(&state->site, codes, state->symbols);
        return MOTE_LEARNING;
    }
    state->score = phiq_learn_score(&state->site, codes, state->symbols);
    return state->score > 0;
}
