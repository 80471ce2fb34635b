  // The second half of a kernel, after lines.cl: stores each line's result.

  if (slice != 0 || !is_real[0]) return;
#if WINDOWS
  Count count = to_count(overlap(window_start, window.x, counted.x, counted.y));
#else
  Count count = divisor;
#endif
#if KEEPS_EXTREMES
#define RESULTS extremes
#elif !IS_ARG
#define RESULTS y
#endif

#if ARE_CONSECUTIVE
  if (is_real[3]) {
    Index at = (outers[0] * inner + inners[0]) >> 2;
#if IS_ARG
    store_indices(y, has_long_indices != 0, at, states[0].position, states[1].position,
                  states[2].position, states[3].position)
#endif
#ifdef RESULTS
    STORE_RUN(RESULTS, at, result_of(states[e], count))
#endif
    return;
  }
#endif
  EACH_LANE if (is_real[l]) {
    Index at = outers[l] * inner + inners[l];
#if IS_ARG
    store_index(y, has_long_indices != 0, at, states[l].position)
#endif
#ifdef RESULTS
    STORE_ONE(RESULTS, at, result_of(states[l], count))
#endif
  }
}
