package dev.millpond.jdbc;

import java.util.Map;

/**
 * What keeping sessions clean has cost since the data source started. Each map has every reason.
 *
 * {@snippet :
 * long logins = db.sessionStats().replacements().get(ReplacementReason.NO_RESET);
 * }
 *
 * @param resets sessions that were cleaned
 * @param replacements connections that were closed because they could not be
 * @param pins with connection sharing, connections that kept a physical one until closed
 */
public record SessionStats(
        Map<ResetReason, Long> resets, Map<ReplacementReason, Long> replacements, Map<PinReason, Long> pins) {}
