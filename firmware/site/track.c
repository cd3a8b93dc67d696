/* Follows drift, but only through an unbroken run of quiet decisions, and never far. So a slow leak still alarms. */
static void phiq_track_start(phiq_site_t *site)
{
    site->quiet = 0;
    for (uint8_t input = 0; input < WATCHED; input++) {
        site->drifts[input] = 0;
    }
}

static void phiq_track_step(phiq_site_t *site, const phiq_watched_t *codes, uint8_t is_quiet)
{
    if (!is_quiet || site->status != READY) {
        site->quiet = 0;
        site->count = 0;
    } else if (++site->quiet > TRACK - STRETCH && phiq_zero_add(site, codes)) {
        site->quiet = 0;
        for (uint8_t input = 0; input < WATCHED; input++) {
            const phiq_wide_t reach = phiq_site_limit(input, REACH);
            const phiq_wide_t drift = site->drifts[input] + (phiq_zero_mean(site, input) - BASELINE(site, input)) / 2;
            site->drifts[input] = drift < -reach ? -reach : drift > reach ? reach : drift;
        }
    }
}
