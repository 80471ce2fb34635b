  // The second half of a kernel, after lines.cl: divides each line by its norm.

  EACH_LANE states[l] = factors_of(states[l], ceilings);
  // Then y is a table, with a row for each factor, and map.cl goes on.
  if (keeps_factors != 0) {
    EACH_LANE if (slice == 0 && is_real[l]) {
      UNROLL for (int row = 0; row < FACTOR_COUNT; ++row) {
        Index at = (row * outer + outers[l]) * inner + inners[l];
        store_bits(y, at, as_bits(factor_at(states[l], row)));
      }
    }
    return;
  }

#if SHAPE == PACKED || SHAPE == STAGED
  // An item's own lines would be stored in pieces smaller than memory likes. So the items share
  // their factors, and store the tile side by side.
  if (slice == 0) EACH_LANE partial[LANES * column + l] = states[l];
  sync_buffers();  // y may be x.
  if (SHAPE == PACKED) EACH_FOUR held[k] = load_four(x, TILE_FOUR);
#define LINE_OF(i) divide(4 * (item + k * GROUP) + i, by_length)
#define AT(i) scale(lane(to_four(held[k]), i), partial[LINE_OF(i)])
  EACH_FOUR store_four(y, TILE_FOUR, make_real4(AT(0), AT(1), AT(2), AT(3)));

#else
#if !IS_SHORT
  if (slice == 0) EACH_LANE partial[l * GROUP + item] = states[l];
  sync();
  if (!is_real[0]) return;
  EACH_LANE states[l] = partial[l * GROUP + item - slice * slice_gap];
#endif

  // Backwards: the last steps are still held, and those before them are the likeliest to be cached.
  bool is_held = true;
  for (next -= DEPTH * slices; next >= first_step; next -= DEPTH * slices) {
    if (!is_held) {
      HOLD(next)
    }
    is_held = false;
    EACH_STEP(next) {
      Index at = next + k * slices;
#if SHAPE == ROW
      Real4 fours[PARTS];
      UNROLL for (int part = 0; part < PARTS; ++part) {
        fours[part] = scale(part_of(held[k], part), states[0]);
      }
      store_chunk(y, at, fours);
#elif SHAPE == ADJACENT
#define AT(l) scale(HELD(k, l), states[l])
      store_four(y, FOUR_AT(at), make_real4(AT(0), AT(1), AT(2), AT(3)));
#else
      EACH_LANE if (is_real[l]) store_one(y, starts[l] + at * inner, scale(HELD(k, l), states[l]));
#endif
    }
  }
#if SHAPE == ROW
  for (Index i = slice; i < edges; i += slices) {
    store_one(y, EDGE(i), scale(to_one(load_one(x, EDGE(i))), states[0]));
  }
#endif
#endif
}
