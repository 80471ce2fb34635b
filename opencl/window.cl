// Pools x, seen as (outer, depth, height, width, inner). In each Index4, lanes x, y and z are for
// the width, height and depth.
//
// An item makes ROWS outputs down a column, so that it folds each input row once for all the
// windows that share it. It makes four such columns at once if ACCESS allows loads of four.
// The window is compiled in, as SIZE_X, STEP_X, DILATION_X and the same for Y, and its loops are
// unrolled. Without IS_FIXED, one kernel serves every window, with one row for each item.

#define PLANAR 0       // `inner` is 1.
#define INTERLEAVED 1
#define CHANNELS 2     // Four along `inner`.
#define COLUMNS 3      // Four along the width. The first tap is SKEW elements into its four.

#define WIDTH (ACCESS >= CHANNELS ? 4 : 1)
#define COLUMN_COUNT (ACCESS == COLUMNS ? 4 : 1)
#define COLUMN_OF(w) (ACCESS == COLUMNS ? w : 0)
#define EACH_ROW UNROLL for (int j = 0; j < ROWS; ++j)
#define EACH_COLUMN UNROLL for (int w = 0; w < WIDTH; ++w)

#if ACCESS >= CHANNELS
#define LOAD(at) load4(x, (at) >> 2)
#else
#define LOAD(at) make_float4(load1(x, at))
#endif

// Whether a window has a tap this far from its start.
bool is_tap(int offset, int size, int dilation) {
  return offset >= 0 && offset < size * dilation && offset % dilation == 0;
}

// The first real element under a window, and the end of those.
Index first_real(Index start, Index dilation) {
  return start >= 0 ? start : dilation == 1 ? 0 : dilation - 1 - (-start - 1) % dilation;
}
Index end_of_real(Index start, Index size, Index dilation, Index extent) {
  return least(start + (size - 1) * dilation + 1, extent);
}

// What a window adds to the divisor along one axis.
float counted(Index start, Index size, Index low, Index high) {
  return to_float(least(start + size, high) - most(start, low));
}

// Items run over (outer, depths, strips, blocks, bundles). `weights` make an index of a position.
KERNEL(INPUT0(x) OUTPUT0(y) OUTPUT1(indices)
       VALUE(Index, items) VALUE(Divisor, bundles) VALUE(Divisor, blocks) VALUE(Divisor, strips)
       VALUE(Divisor, depths) VALUE(Index, inner_extent) VALUE(Index4, extents)
       VALUE(Index4, outputs) VALUE(Index4, sizes) VALUE(Index4, steps) VALUE(Index4, dilations)
       VALUE(Index4, befores) VALUE(Index4, lows) VALUE(Index4, highs) VALUE(Index4, weights)
       VALUE(int, takes_root) VALUE(int, has_long_indices),
       NO_ARRAYS) {
  Index item = group_id() * GROUP + item_id();
  if (item >= items) return;
  bool is_planar = ACCESS == PLANAR || ACCESS == COLUMNS;
  Index inner = is_planar ? 1 : inner_extent;
  Index block = is_planar ? item : divide(item, bundles);
  Index strip = divide(block, blocks);
  Index slice = divide(strip, strips);
  Index volume = divide(slice, depths);
  Index channel = is_planar ? 0 : (item - block * bundles.x) * WIDTH;
  Index out_x = (block - strip * blocks.x) * COLUMN_COUNT;
  Index out_y = (strip - slice * strips.x) * ROWS;
  Index left = out_x * steps.x - befores.x;
  Index top = out_y * steps.y - befores.y;
  Index front = (slice - volume * depths.x) * steps.z - befores.z;

  State totals[ROWS][WIDTH];
  EACH_ROW EACH_COLUMN totals[j][w] = nothing();
  Index end_z = end_of_real(front, sizes.z, dilations.z, extents.z);
  for (Index z = first_real(front, dilations.z); z < end_z; z += dilations.z) {
    Index first_row = (volume * extents.z + z) * extents.y;
    State across[WIDTH];
#if IS_FIXED
    UNROLL for (int r = 0; r <= (ROWS - 1) * STEP_Y + (SIZE_Y - 1) * DILATION_Y; ++r) {
      bool row_is_real = within(top + r, extents.y);
      Index corner = ((first_row + top + r) * extents.x + left) * inner + channel;
      float4 v;
      UNROLL for (int t = 0; t <= (COLUMN_COUNT - 1) * STEP_X + (SIZE_X - 1) * DILATION_X; ++t) {
        int phase = ACCESS == COLUMNS ? (t + SKEW) % 4 : 0;
        if (t == 0 || phase == 0) {
          v = make_float4(NEUTRAL);
          if (row_is_real && within(left + t, extents.x)) v = LOAD(corner + t * inner);
        }
        EACH_COLUMN {
          int offset = t - COLUMN_OF(w) * STEP_X;
          State tap = leaf(lane(v, ACCESS == CHANNELS ? w : phase), t);
          if (is_tap(offset, SIZE_X, DILATION_X)) across[w] = offset == 0 ? tap : then(across[w], tap);
        }
      }
      Index shift = z * weights.z + (top + r) * weights.y + left * weights.x;
      EACH_ROW if (is_tap(r - j * STEP_Y, SIZE_Y, DILATION_Y)) {
        EACH_COLUMN totals[j][w] = then(totals[j][w], moved(across[w], weights.x, shift));
      }
    }
#else
    Index end_y = end_of_real(top, sizes.y, dilations.y, extents.y);
    Index end_x = end_of_real(left, sizes.x, dilations.x, extents.x);
    for (Index row = first_real(top, dilations.y); row < end_y; row += dilations.y) {
      EACH_COLUMN across[w] = nothing();
      for (Index t = first_real(left, dilations.x); t < end_x; t += dilations.x) {
        float4 v = LOAD(((first_row + row) * extents.x + t) * inner + channel);
        EACH_COLUMN across[w] = then(across[w], leaf(lane(v, w), t));
      }
      Index shift = z * weights.z + row * weights.y;
      EACH_COLUMN totals[0][w] = then(totals[0][w], moved(across[w], weights.x, shift));
    }
#endif
  }

  bool is_whole = ACCESS == CHANNELS || (ACCESS == COLUMNS && (outputs.x & 3) == 0);
  EACH_ROW {
    if (out_y + j >= outputs.y) break;
    Index at = ((slice * outputs.y + out_y + j) * outputs.x + out_x) * inner + channel;
    Index start_y = top + j * steps.y;
    float rows = counted(front, sizes.z, lows.z, highs.z) * counted(start_y, sizes.y, lows.y, highs.y);
    float results[WIDTH];
    EACH_COLUMN {
      Index start_x = left + COLUMN_OF(w) * steps.x;
      float count = rows * counted(start_x, sizes.x, lows.x, highs.x);
      results[w] = finish(totals[j][w], count, takes_root != 0);
#if IS_ARG
      if (results[w] == NEUTRAL) {  // Padding ties with such a window, and must not win.
        totals[j][w].position = first_real(front, dilations.z) * weights.z +
                                first_real(start_y, dilations.y) * weights.y +
                                first_real(start_x, dilations.x) * weights.x;
      }
#endif
    }
#if WIDTH == 4
    if (is_whole) {
      store4(y, at >> 2, make_float4(results[0], results[1], results[2], results[3]));
#if IS_ARG
      store_index4(indices, has_long_indices != 0, at >> 2, totals[j][0].position,
                   totals[j][1].position, totals[j][2].position, totals[j][3].position)
#endif
      continue;
    }
#endif
    EACH_COLUMN if (out_x + w < outputs.x) {
      store1(y, at + w, results[w]);
#if IS_ARG
      store_index(indices, has_long_indices != 0, at + w, totals[j][w].position)
#endif
    }
  }
}
