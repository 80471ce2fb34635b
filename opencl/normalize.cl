  // The second half of a kernel, after lines.cl: divides each line by its norm. `ceilings` has the
  // greatest factor for a line as it is, scaled down, and scaled up.

#if !IS_SHORT
  if (slice == 0) EACH_LANE partial[l * GROUP + item] = states[l];
  sync();
  if (keeps_states != 0 || !is_real[0]) return;
  EACH_LANE {
    states[l] = partial[l * GROUP + item - slice * slice_gap];
    if (source == TOTALS && is_real[l]) states[l] = load_state(earlier, outers[l] * inner + inners[l]);
  }
#endif

  // One factor could be out of range, so each line has two, in an order that is safe.
  float early[LANES], late[LANES];
  EACH_LANE {
#ifdef STATE_IS_FLOAT
    float squares = states[l];
    float ceiling = ceilings.x;
    bool is_vast = false, is_tiny = false;
#else
    bool is_vast = states[l].x == INFINITE || ceilings.x < power_of_two(-100);
    bool is_tiny = states[l].x < power_of_two(-80) && ceilings.x > power_of_two(40);
    float squares = is_vast ? states[l].y : is_tiny ? states[l].z : states[l].x;
    float ceiling = is_vast ? ceilings.y : is_tiny ? ceilings.z : ceilings.x;
#endif
    float factor = min_or_nan(inverse_root(squares), ceiling);
    if (factor == INFINITE) factor = 0.0f;  // A zero vector stays zero.
    early[l] = is_tiny ? power_of_two(RESCALE) : factor;
    late[l] = is_tiny ? factor : is_vast ? power_of_two(-RESCALE) : 1.0f;
  }
#define SCALED(v, l) (v * early[l] * late[l])

#if SHAPE == PACKED
#define AT(i) SCALED(lane(to_four(held[k]), i), (4 * k + i) / length)
  EACH_FOUR store_four(y, (starts[0] >> 2) + k, make_float4(AT(0), AT(1), AT(2), AT(3)));
#else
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
        held[k] = with_part(held[k], part, SCALED(part_of(held[k], part), 0));
      }
      store_quad(y, at, held[k]);
#elif SHAPE == ADJACENT
#define AT(l) SCALED(HELD(k, l), l)
      store_four(y, FOUR_AT(at), make_float4(AT(0), AT(1), AT(2), AT(3)));
#else
      EACH_LANE if (is_real[l]) store_one(y, starts[l] + at * inner, SCALED(HELD(k, l), l));
#endif
    }
  }
#endif
#if SHAPE == ROW
  for (Index i = slice; i < edges; i += slices) {
    store_one(y, EDGE(i), SCALED(to_one(load_one(x, EDGE(i))), 0));
  }
#endif
}
