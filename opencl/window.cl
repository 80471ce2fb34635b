// Pools x, seen as (outer, depth, height, width, inner). In each Index4, lanes x, y and z are for
// the width, height and depth.
//
// An item makes ROWS outputs down a column, so that it folds each input row once for all the
// windows that share it. It makes four such columns at once if ACCESS allows loads of four.
// With IS_FIXED, the window is pinned and its loops are unrolled. Otherwise one kernel serves every
// window, with one row for each item. If it RESUMES, each launch folds only a box of the taps, and
// leaves its States in `parts` for the next.
//
// With SHARES, windows are one column apart. An item then folds only its own column, and takes the
// others from its neighbours. Groups overlap, so that the items at their ends only serve others.

#define SINGLES 0
#define CHANNELS 1  // Four along `inner`.
#define COLUMNS 2   // Four along the width, where `inner` is 1 and both widths are whole fours.
#define PAIRS 3     // One column, loaded by twos, where `inner` is 1 and width and step are even.

#define LONG_ROW 7  // Taps whose loads are enough to have in flight.

#define IS_WIDE (ACCESS == CHANNELS || ACCESS == COLUMNS)
#define WIDTH (IS_WIDE ? 4 : 1)
#define LOAD_COLUMNS (ACCESS == COLUMNS ? 4 : ACCESS == PAIRS ? 2 : 1)
#define COLUMN_COUNT (ACCESS == COLUMNS ? 4 : 1)
#define COLUMN_OF(w) (ACCESS == COLUMNS ? w : 0)
#define EACH_ROW UNROLL for (int j = 0; j < ROWS; ++j)
#define EACH_COLUMN UNROLL for (int w = 0; w < WIDTH; ++w)

// Spliced work would change the elements of `filler`, so its padding is mended afterwards.
#if SPLICES_LOADS
#define FETCH_TAPS(is_real, i) FETCH_RUN(taps, is_real ? i : bundle)
#define TAP(is_real, e) (is_real ? lane_at(taps, e, steady) : NEUTRAL)
#else
#define FETCH_TAPS(is_real, i)           \
  taps.runs[0] = run_of(filler, filler); \
  if (is_real) FETCH_RUN(taps, i)
#define TAP(is_real, e) lane_at(taps, e, steady)
#endif

// Whether a window has a tap this far from its start.
bool is_tap(Index offset, Index size, Index dilation) {
  return offset >= 0 && offset < size * dilation && offset % dilation == 0;
}

// The first real element under a window, and the end of those.
Index first_real(Index start, Index dilation) {
  return start >= 0 ? start : dilation == 1 ? 0 : dilation - 1 - (-start - 1) % dilation;
}
Index end_of_real(Index start, Index size, Index dilation, Index extent) {
  return least(start + (size - 1) * dilation + 1, extent);
}

// Items run over (outer, depths, strips, blocks, bundles), and `bundles` also counts the loads in
// `inner`. `weights` make an index of a position, and the last is that of x's first element.
// `overhangs` says that some tap is outside x. `filler` is a quad of elements that are NEUTRAL.
// A box has `taken` cells, after `skipped` real ones. Their last lanes say that a launch follows,
// and that one came before.
KERNEL(INPUT(x) OUTPUT(y) OUTPUT(indices) OUTPUT(parts)
       VALUE(Index, items) VALUE(Divisor, bundles) VALUE(Divisor, blocks) VALUE(Divisor, strips)
       VALUE(Divisor, depths) VALUE(Index4, extents) VALUE(Index4, outputs) VALUE(Index4, sizes)
       VALUE(Index4, steps) VALUE(Index4, dilations) VALUE(Index4, befores) VALUE(Index4, lows)
       VALUE(Index4, highs) VALUE(Index4, weights) VALUE(Index4, overhangs) VALUE(int, counts_all)
       VALUE(int, takes_root) VALUE(int, has_long_indices) VALUE(uint4, filler)
       VALUE(Index4, skipped) VALUE(Index4, taken) VALUE(float4, codings),
       SHARED(State, neighbours, SHARES != 0 ? ROWS * GROUP : 1)) {
#if SHARES
  Index makers = GROUP - (sizes.x - 1) * dilations.x * bundles.x;
  Index maker = item_id() - befores.x * bundles.x;
  Index item = least(most(group_id() * makers + maker, 0), items - 1);
#else
  Index item = group_id() * GROUP + item_id();
  if (item >= items) return;
#endif
  Index block = divide(item, bundles);
  Index strip = divide(block, blocks);
  Index slice = divide(strip, strips);
  Index volume = divide(slice, depths);
  Index bundle = item - block * bundles.x;
  Index out_x = (block - strip * blocks.x) * COLUMN_COUNT;
  Index out_y = (strip - slice * strips.x) * ROWS;
  Index left = out_x * steps.x - befores.x;
  Index top = out_y * steps.y - befores.y;
  Index front = (slice - volume * depths.x) * steps.z - befores.z;
  Index row_loads = extents.x / LOAD_COLUMNS * bundles.x;
  Index row_stores = outputs.x / COLUMN_COUNT * bundles.x;

  Steady steady;
  FETCH_STEADY(steady, (volume * extents.z * extents.y * row_loads + bundle) * RUN)

  State totals[ROWS][WIDTH], across[WIDTH];
  EACH_ROW EACH_COLUMN totals[j][w] = nothing();
#if IS_FIXED
  // In a load of several columns, the first tap is `skew` elements into its load.
  Index skew = -befores.x & (LOAD_COLUMNS - 1);
  Index first_cell = SHARES != 0 ? out_x : left >> (LOAD_COLUMNS / 2);
  Index row_taps = SHARES != 0 ? 1 : sizes.x;
  Index last_tap = (COLUMN_COUNT - 1) * steps.x + (row_taps - 1) * dilations.x;
  for (Index k = 0; k < sizes.z; ++k) {
    Index z = front + k * dilations.z;
    if (overhangs.z != 0 && !within(z, extents.z)) continue;
    Index plane = (volume * extents.z + z) * extents.y * row_loads;
    Index corner = plane + first_cell * bundles.x + bundle;
    UNROLL for (Index r = 0; r <= (ROWS - 1) * steps.y + (sizes.y - 1) * dilations.y; ++r) {
      // A short row of padding loads a real one and drops the result, so that loads need no test.
      if (ACCESS == CHANNELS && row_taps >= LONG_ROW && !within(top + r, extents.y)) continue;
      Index row = corner + least(most(top + r, 0), extents.y - 1) * row_loads;
      Lane loaded[RUN];
      UNROLL for (Index t = 0; t <= last_tap; ++t) {
        int phase = to_int(t + skew) % LOAD_COLUMNS;
        if (t == 0 || phase == 0) {
          bool is_real = SHARES != 0 || overhangs.x == 0 || within(left + t, extents.x);
          Held taps;
          FETCH_TAPS(is_real, row + (t + skew) / LOAD_COLUMNS * bundles.x)
          EACH_ELEMENT(RUN) loaded[e] = TAP(is_real, e);
        }
        EACH_COLUMN {
          Index offset = t - COLUMN_OF(w) * steps.x;
          if (!is_tap(offset, row_taps, dilations.x)) continue;
          State tap = leaf(loaded[ACCESS == CHANNELS ? w : phase], t);
          across[w] = offset == 0 ? tap : then(across[w], tap);
        }
      }
      Index shift = z * weights.z + (top + r) * weights.y + left * weights.x;
      EACH_COLUMN {
        State part = moved(across[w], weights.x, shift);
        if (!within(top + r, extents.y)) part = nothing();
        EACH_ROW if (is_tap(r - j * steps.y, sizes.y, dilations.y)) {
          totals[j][w] = then(totals[j][w], part);
        }
      }
    }
  }
#else
  Index4 firsts = skipped + make_index4(first_real(left, dilations.x), first_real(top, dilations.y),
                                        first_real(front, dilations.z), 0);
  Index4 ends = make_index4(end_of_real(left, sizes.x, dilations.x, extents.x),
                            end_of_real(top, sizes.y, dilations.y, extents.y),
                            end_of_real(front, sizes.z, dilations.z, extents.z), 0);
#if RESUMES
  ends = min(ends, firsts + taken);
  if (skipped.w != 0) EACH_COLUMN totals[0][w] = load_state(parts, item * WIDTH + w);
#endif
  for (Index z = firsts.z; z < ends.z; z += dilations.z) {
    for (Index r = firsts.y; r < ends.y; r += dilations.y) {
      Index row = ((volume * extents.z + z) * extents.y + r) * row_loads + bundle;
      EACH_COLUMN across[w] = nothing();
      for (Index t = firsts.x; t < ends.x; t += dilations.x) {
        Held taps;
        FETCH_RUN(taps, row + t * bundles.x)
        EACH_COLUMN across[w] = then(across[w], leaf(lane_at(taps, w, steady), t));
      }
      Index shift = z * weights.z + r * weights.y;
      EACH_COLUMN totals[0][w] = then(totals[0][w], moved(across[w], weights.x, shift));
    }
  }
#if RESUMES
  if (taken.w != 0) {
    EACH_COLUMN store_state(parts, item * WIDTH + w, totals[0][w]);
    return;
  }
#endif
#endif

#if SHARES
  EACH_ROW neighbours[j * GROUP + item_id()] = totals[j][0];
  sync();
  if (!within(maker, makers) || group_id() * makers + maker >= items || out_x >= outputs.x) return;
  UNROLL for (Index t = 0; t < sizes.x * dilations.x; t += dilations.x) {
    if (t == befores.x || (overhangs.x != 0 && !within(left + t, extents.x))) continue;
    EACH_ROW totals[j][0] = merge(totals[j][0], neighbours[j * GROUP + maker + t * bundles.x]);
  }
#endif

  EACH_ROW {
    if (out_y + j >= outputs.y) break;
    Index row = (slice * outputs.y + out_y + j) * row_stores;
    Index at = row + out_x / COLUMN_COUNT * bundles.x + bundle;
    Index start_y = top + j * steps.y;
    Result results[WIDTH];
    EACH_COLUMN {
      Index start_x = left + COLUMN_OF(w) * steps.x;
      Count count = to_count(sizes.x * sizes.y * sizes.z);
      if (counts_all == 0) {
        count = to_count(overlap(start_x, sizes.x, lows.x, highs.x)) *
                to_count(overlap(front, sizes.z, lows.z, highs.z)) *
                to_count(overlap(start_y, sizes.y, lows.y, highs.y));
      }
      results[w] = result_of(totals[j][w], count);
#if IS_ARG
      if (results[w] == NEUTRAL) {  // Padding ties with such a window, and must not win.
        totals[j][w].position = first_real(front, dilations.z) * weights.z +
                                first_real(start_y, dilations.y) * weights.y +
                                first_real(start_x, dilations.x) * weights.x;
      }
      totals[j][w].position += weights.w;
#endif
    }
#if !IS_WIDE
    STORE_ONE(y, at, results[0])
#if IS_ARG
    store_index(indices, has_long_indices != 0, at, totals[j][0].position)
#endif
#else
    STORE_RUN(y, at, results[e])
#if IS_ARG
    store_indices(indices, has_long_indices != 0, at, totals[j][0].position, totals[j][1].position,
                  totals[j][2].position, totals[j][3].position)
#endif
#endif
  }
}
