"""What keeps NQLMS and QRLS safe. Every threshold is a ratio, so no unit of x or d matters.

- An outlier in the input or the error is weighted down to the size of an ordinary sample. The running
  levels still rise tenfold per sample, so a lasting change gets through in a dozen samples.
- The learner never stops, since a rule that stops it could do so for good. But while its input tells it
  far less than it once did (near-silence, a tone, a stuck channel) it only fits noise. The weights in
  use are then held, until the input is back or the learner proves better.
- An offset in the data switches the intercept on.
"""

from typing import Any

from quatlearn._core.checks import Array
from quatlearn._core.compiling import inlined, kernel, record
from quatlearn._core.simd import LANES, all_within, fma, lane, load_four, splat, store, store_four, swap, total
from quatlearn.filters.delay_line import copy_weights

SETTINGS = record("taps step forgetting keep huber_squared seeks_offset")
STATUS = record(
    "spoilt"  # coming regressors that a NaN reaches
    " seen count"  # usable samples in all, and those learnt from since the last fresh start
    " mean_weight centred"
    " error_power target_power"
    " holding starved wins compared learner_loss held_loss"
)

# Rows of `slots`, which has a column for each element of the regressor. The first few are state.
MEAN, DIAGONAL, BEST_INFORMATION, REGRESSOR, INVERSE_LEVEL, TURNED, GAIN, PULL, SHARE = range(9)
KEPT_SLOT_ROWS, SLOT_ROWS = 3, 9
# Rows of `targets`, after MEAN, with a column for each target channel.
GOAL, CENTRED_GOAL, TARGET_ROWS = 1, 2, 3
# Rows of `channels`, which has a column for each input channel and then each target channel.
LEVEL, PEAK, AVERAGE, SPREAD, CHANNEL_ROWS = range(5)

GATE = 900.0  # a power this many times the usual one is an outlier: 30 sigma
LOUD_REGRESSOR = 100.0  # the same for the mean power of a whole regressor
TRACKING = 0.01  # running levels span about 100 samples
WARM_UP = 8  # samples before anything can be called an outlier
STARVED = 30.0  # the loss of information at which the weights are held
REVIEW = 64  # samples between two reviews
RESOLUTION = 1e-24  # a power this small beside the others is rounding


@inlined
def track(level: float, power: float, count: float, limit: float) -> float:
    """A running mean of powers that an outlier can lift by `limit` times its size at most."""
    if count > WARM_UP and level > 0:
        power = min(power, limit * level)
    return level + max(1 / count, TRACKING) * (power - level)


@inlined
def _hold(status: Any) -> None:
    status.holding, status.compared, status.learner_loss, status.held_loss = 1.0, 0.0, 0.0, 0.0


@kernel
def distrust(status: Any, weights: Array, channels: Array, first: int, group: int, inputs: int, taps: int) -> None:
    """A channel is far louder than ever. Unless its weights have shown their worth, do not amplify them."""
    window, contribution = weights.shape[2], 0.0
    starts = range(window - taps * inputs + first, window, inputs)
    for sensor in range(len(weights)):
        for row in range(4):
            for start in starts:
                for slot in range(start, start + group):
                    contribution += weights[sensor, row, slot] ** 2 * channels[PEAK, first]
    useless = not status.holding and status.error_power > 0.9 * status.target_power
    if useless or contribution < 0.5 * status.error_power:
        _hold(status)
        for start in starts:
            weights[:, :, start : start + group] = 0.0


@inlined
def follow_levels(
    status: Any, weights: Array, slots: Array, channels: Array, inputs: int, group: int, taps: int
) -> None:
    """Update each input channel's level from the newest sample, and fill in INVERSE_LEVEL.

    Components that the linearity ties together come in groups, and share one level.
    """
    window = slots.shape[1]
    newest, warming_up, powers = window - inputs, status.count <= WARM_UP, splat(0.0)
    for first in range(0, inputs, 4):
        mean, z = load_four(slots, (MEAN, newest + first)), load_four(slots, (REGRESSOR, newest + first))
        powers = powers + fma(mean, mean, z * z if warming_up else load_four(channels, (LEVEL, first)))
    floor, rate = splat(max(RESOLUTION * total(powers) / 2, 1e-290)), splat(max(1 / status.count, TRACKING))
    for first in range(0, inputs, 4):
        z = load_four(slots, (REGRESSOR, newest + first))
        power, level, peak = z * z, load_four(channels, (LEVEL, first)), load_four(channels, (PEAK, first))
        if group > 1:
            power = (power + swap(power, 1)) * splat(0.5)
        if group > 2:
            power = (power + swap(power, 2)) * splat(0.5)
        if not warming_up:
            if not all_within(power, splat(GATE) * peak):
                for c in range(0, 4, group):
                    if lane(power, c) > GATE * lane(peak, c):
                        distrust(status, weights, channels, first + c, group, inputs, taps)
            power = min(power, splat(GATE) * level)
        level = max(fma(rate, power - level, level), floor)
        store_four(channels, (LEVEL, first), level)
        store_four(channels, (PEAK, first), level if warming_up else max(peak, level))
        inverse = splat(1.0) / level
        if inputs == 4:  # the usual case: two taps fill a vector
            for slot in range(0, window, LANES):
                store(slots, (INVERSE_LEVEL, slot), inverse)
        else:
            for tap in range(taps):
                store_four(slots, (INVERSE_LEVEL, newest + first - tap * inputs), inverse)


@inlined
def follow_offsets(status: Any, newest: Array, goal: Array, channels: Array, weight: float) -> None:
    """Keep every channel's mean and variance over the last thousand samples."""
    rate = splat(weight * max(1 / status.count, 0.001))
    for first in range(0, channels.shape[1], 4):
        value = load_four(newest, first) if first < len(newest) else load_four(goal, first - len(newest))
        average, spread = load_four(channels, (AVERAGE, first)), load_four(channels, (SPREAD, first))
        deviation = value - average
        store_four(channels, (AVERAGE, first), fma(rate, deviation, average))
        store_four(channels, (SPREAD, first), (splat(1.0) - rate) * fma(rate * deviation, deviation, spread))


@kernel
def review_intercept(status: Any, initial: Array, learner: Array, slots: Array, channels: Array) -> None:
    for channel in range(channels.shape[1]):
        if channels[AVERAGE, channel] ** 2 > 16 * channels[SPREAD, channel]:
            status.centred = 1.0
    if status.centred and status.count == REVIEW:  # the offset was there all along, and misled the start
        status.count = status.mean_weight = status.holding = 0.0
        copy_weights(initial, learner)
        slots[BEST_INFORMATION] = 0.0


@kernel
def review_hold(
    status: Any, weights: Array, learner: Array, slots: Array, channels: Array, size: int, is_rls: bool
) -> None:
    """Hold the weights in use when the input is starved; let go on the evidence of the last errors."""
    judged = status.holding and status.compared >= REVIEW / 2
    if judged:
        status.wins = status.wins + 1 if status.learner_loss < 0.7 * status.held_loss else 0.0
    learner_wins = judged and status.wins >= 2  # once may be luck, in a million samples
    if learner_wins:  # the present input is the new normal, and a louder one will meet distrust
        status.wins = 0.0
        for channel in range(channels.shape[1]):
            channels[PEAK, channel] = channels[LEVEL, channel]
    starved = False
    for slot in range(slots.shape[1] - size, slots.shape[1]):
        information = 1 / slots[DIAGONAL if is_rls else INVERSE_LEVEL, slot]
        best = slots[BEST_INFORMATION, slot]  # if negative, the mark to pass before there is anything to lose
        if information > abs(best) or (learner_wins and best > 0):
            slots[BEST_INFORMATION, slot] = information
        starved |= STARVED * information < slots[BEST_INFORMATION, slot]
    # Errors from before the input came back say nothing about the learner now, so the count starts anew.
    is_back = status.holding and status.starved and not starved and not learner_wins
    if is_back or (starved and not status.holding):
        _hold(status)
    elif judged:
        agrees = status.learner_loss <= 1.3 * status.held_loss
        if not is_rls and status.learner_loss > 4 * status.held_loss:
            copy_weights(weights, learner)  # RLS sheds what noise taught it at once; LMS would take long
        _hold(status)
        status.holding = 0.0 if agrees and not starved else 1.0
    status.starved = starved
