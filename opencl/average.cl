// Rounds the integer totals of windows to their means. An item takes four of the flat array.
//
// `axes` has three Index4 for each axis of the window:
//   a Divisor by its stride, with the first cell that a divisor counts in its last lane;
//   a Divisor by its windows, with the end of those cells in its last lane;
//   (size, step, cells before).

KERNEL(INPUT(x) INPUT(axes) OUTPUT(y)
       VALUE(Index, fours) VALUE(int, rank) VALUE(float4, codings),
       NO_ARRAYS) {
  Index item = group_id() * GROUP + item_id();
  if (item >= fours) return;
  Held totals;
  FETCH_RUN(totals, item)
  Steady steady;
  FETCH_STEADY(steady, 0)
  Lane4 counts = make_lane4(1);
  for (int a = 0; a < rank; ++a) {
    Divisor stride = load_indices(axes, 3 * a);
    Divisor windows = load_indices(axes, 3 * a + 1);
    Index4 window = load_indices(axes, 3 * a + 2);
#define START(i) (modulo(divide(4 * item + i, stride), windows) * window.y - window.z)
#define COUNT(i) to_lane(overlap(START(i), window.x, stride.w, windows.w))
    counts *= make_lane4(COUNT(0), COUNT(1), COUNT(2), COUNT(3));
  }
#if HAS_WIDE_TOTALS
  STORE_RUN(y, item, rounded_quotient_of_words(ON_LOAD(totals, e, steady), lane(counts, e)))
#else
  STORE_RUN(y, item, rounded_quotient(lane_at(totals, e, steady), lane(counts, e)))
#endif
}
