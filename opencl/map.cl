// Stores the elements that splices.cl makes of x. Arrays are flat here, and the last run goes on
// into the padding of its buffers. An item takes DEPTH runs, `period` apart, which have the same
// steady operands.

#define EACH_HELD UNROLL for (int k = 0; k < DEPTH; ++k) if (first + k * period.x < runs)

KERNEL(INPUT(x) OUTPUT(y) VALUE(Index, runs) VALUE(Divisor, period), NO_ARRAYS) {
  Index item = group_id() * GROUP + item_id();
  Index first = item + divide(item, period) * period.x * (DEPTH - 1);
  Held held[DEPTH];
  EACH_HELD FETCH_RUN(held[k], first + k * period.x)
  if (first >= runs) return;
  Steady steady;
  FETCH_STEADY(steady, first * RUN)
  EACH_HELD {
    Run run = empty_run();
    EACH_ELEMENT(RUN) run = with_element(run, Y_BYTES, e, ON_LOAD(held[k], e, steady));
    store_run(y, RUN * Y_BYTES, first + k * period.x, run)
  }
}
