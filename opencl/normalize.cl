  // The second half of a kernel, after lines.cl: divides each line by its norm. `floors` has the
  // least norm as it is, scaled down, and scaled up.

  if (slice == 0) EACH_LANE partial[l * GROUP + item] = states[l];
  sync();
  if (keeps_states != 0 || !is_real[0]) return;

  // One factor could be out of range, so each line has two, in an order that is safe.
  float early[LANES], late[LANES];
  EACH_LANE {
    State total = partial[l * GROUP + item - slice * slice_gap];
    if (source == TOTALS && is_real[l]) total = load_state(earlier, outers[l] * inner + inners[l]);
#ifdef STATE_IS_FLOAT
    float4 squares = make_float4(total, total * 0.0f == 0.0f ? 0.0f : total, 0.0f, 0.0f);
#else
    float4 squares = total;
#endif
    bool is_vast = squares.x == INFINITE || floors.x == INFINITE;
    bool is_tiny = squares.x < power_of_two(-80) && floors.x < power_of_two(-40);
    float norm = max_or_nan(sqrt(is_vast ? squares.y : is_tiny ? squares.z : squares.x),
                            is_vast ? floors.y : is_tiny ? floors.z : floors.x);
    float factor = norm == 0.0f ? 0.0f : 1.0f / norm;
    early[l] = is_tiny ? power_of_two(RESCALE) : factor;
    late[l] = is_tiny ? factor : is_vast ? power_of_two(-RESCALE) : 1.0f;
  }

  // Backwards: the last steps are still held, and those before them are the likeliest to be cached.
  // A launch that folded nothing has segments short enough for one round.
  bool is_held = source == ELEMENTS;
  for (next = is_held ? next - DEPTH * slices : next; next >= first_step; next -= DEPTH * slices) {
    if (!is_held) {
      HOLD(next)
    }
    is_held = false;
    EACH_HELD if (next + k * slices < end_step) {
#if LANES == 1
      UNROLL for (int part = 0; part < PARTS; ++part) {
        held[k] = with_part(held[k], part, part_of(held[k], part) * early[0] * late[0]);
      }
      store_quad(y, next + k * slices, held[k]);
#else
      float4 v = held[k] * make_float4(early[0], early[1], early[2], early[3]) *
                 make_float4(late[0], late[1], late[2], late[3]);
      Index at = (next + k * slices) * inner;
      if (are_adjacent != 0) {
        store4(y, (starts[0] + at) >> 2, v);
      } else {
        EACH_LANE if (is_real[l]) store1(y, starts[l] + at, lane(v, l));
      }
#endif
    }
  }
#if LANES == 1
  for (Index i = slice; i < edges; i += slices) {
    store1(y, EDGE(i), load1(x, EDGE(i)) * early[0] * late[0]);
  }
#endif
}
