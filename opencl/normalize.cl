  // The second half of a kernel, after lines.cl: divides each line by its norm.

#if SHAPE == PACKED
  // An item's run of lines would be stored in pieces smaller than memory likes. So the items share
  // their factors, and read the tile again side by side, from the cache.
  EACH_LANE partial[LANES * item + l] = factors_of(states[l], ceilings);
  sync_buffers();  // y may be x.
  Index first_four = (first_line >> 2) * length + item;
  EACH_FOUR(first_four, GROUP) held[k] = load_four(x, first_four + k * GROUP);
#define LINE_OF(i) to_unsigned(4 * (item + k * GROUP) + i) / to_unsigned(length)
#define AT(i) scale(lane(to_four(held[k]), i), partial[LINE_OF(i)])
  EACH_FOUR(first_four, GROUP) {
    store_four(y, first_four + k * GROUP, make_float4(AT(0), AT(1), AT(2), AT(3)));
  }

#else
#if !IS_SHORT
  if (slice == 0) EACH_LANE partial[l * GROUP + item] = states[l];
  sync();
  if (keeps_states != 0 || !is_real[0]) return;
  EACH_LANE {
    Index line = outers[l] * inner + inners[l];
    states[l] = partial[l * GROUP + item - slice * slice_gap];
    if (source == TOTALS && is_real[l]) states[l] = load_state(earlier, line);
  }
#endif
  EACH_LANE states[l] = factors_of(states[l], ceilings);

  // Backwards: the last steps are still held, and those before them are the likeliest to be cached.
  // A launch that folded nothing has segments short enough for one round.
  bool is_held = source == ELEMENTS;
  for (next = is_held ? next - DEPTH * slices : next; next >= first_step; next -= DEPTH * slices) {
    if (!is_held) {
      HOLD(next)
    }
    is_held = false;
    EACH_STEP(next) {
      Index at = next + k * slices;
#if SHAPE == ROW
      UNROLL for (int part = 0; part < PARTS; ++part) {
        held[k] = with_part(held[k], part, scale(part_of(held[k], part), states[0]));
      }
      store_quad(y, at, held[k]);
#elif SHAPE == ADJACENT
#define AT(l) scale(HELD(k, l), states[l])
      store_four(y, FOUR_AT(at), make_float4(AT(0), AT(1), AT(2), AT(3)));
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
