// Folds the lines along the middle axis of x, seen as (outer, length, inner). This is the first
// half of a kernel: it leaves a State for each line, and reduce.cl or normalize.cl goes on.
//
// A group takes a tile of lines, and one segment of their length. Its items stand in `columns`, and
// the `slices` items of a column share its lines, step by step.
// Where there are several segments or axes, their States go to memory. Another launch of the same
// kernel folds those, or else, if it `joins`, the last group of each tile to finish.
//
// With WINDOWS, the lines are windows along the middle axis, and `outer` counts them too. With
// IS_SHORT, each item has its lines to itself, and folds them in one round.

// What an item takes, as SHAPE says. With four lines, a step is an element of each.
#define ROW 0       // A dense line. A step is an aligned RUN; what is left at its ends are edges.
#define ADJACENT 1  // Four lines side by side, so that a step is one load.
#define APART 2     // Any four lines. They are `columns` apart, so that neighbours read neighbours.
#define PACKED 3    // Four dense lines in a run, no longer than DEPTH. Their length is pinned.
#define STAGED 4    // A short dense line. The group loads its tile side by side, into `tile`.

// A ROW may also be of pixels, whose ROW_LANES channels are each a line. It is then counted in
// pixels, and a step is RUN of those.
#define LANES (SHAPE == ROW ? ROW_LANES : SHAPE == STAGED ? 1 : 4)
#define ARE_CONSECUTIVE (SHAPE == ADJACENT || SHAPE == PACKED)
#define EACH_LANE UNROLL for (int l = 0; l < LANES; ++l)
#define EACH_HELD UNROLL for (int k = 0; k < DEPTH; ++k)

// What a launch reads.
#define ELEMENTS 0
#define STATES 1

// HOLD loads the item's next DEPTH steps, all before any is used, so that they are in flight
// together. HELD is then the element of step k and line l. Steady operands are a line's own.
#define EACH_STEP(from) EACH_HELD if (from + k * slices < end_step)
#define HELD_PER_STEP (SHAPE == APART || SHAPE == ROW ? LANES : 1)
#if SHAPE == ROW
#define HOLD(from) \
  EACH_STEP(from) EACH_LANE FETCH_RUN(held[LANES * k + l], (from + k * slices) * LANES + l)
// Element i of step k, which is in line i % LANES.
#define IN_STEP(k, i) lane_at(held[LANES * k + (i) / RUN], (i) % RUN, steady[(i) % LANES])
#elif SHAPE == ADJACENT
#define FOUR_AT(step) ((starts[0] >> 2) + (step) * (inner >> 2))
#define HOLD(from) EACH_STEP(from) FETCH_RUN(held[k], FOUR_AT(from + k * slices))
#define HELD(k, l) lane_at(held[k], l, steady[l])
#elif SHAPE == APART
#define HOLD(from) \
  EACH_STEP(from) EACH_LANE FETCH_ONE(held[4 * k + l], starts[l] + (from + k * slices) * inner)
#define HELD(k, l) lane_at(held[4 * (k) + l], 0, steady[l])
#elif SHAPE == PACKED
#define HOLD(from)                                                  \
  EACH_HELD if (k < length && starts[0] + 4 * k < outer * length) { \
    FETCH_RUN(held[k], (starts[0] >> 2) + k)                        \
  }
#define HELD(k, l) lane_at(held[(l * length + (k)) / 4], to_int(l * length + (k)) % 4, steady[l])
#else
#define HOLD(from)
#define IN_TILE(k) tile[column * length + next + (k) * slices]
// With STAGED_BYTES, the tile has the one operand that is not steady, for each item to work on.
#if STAGED_BYTES
#define TO_TILE(held, e) to_bits(element(held.runs[0], STAGED_BYTES, e).x)
#define HELD(k, l) lane_at(holding(to_uint(IN_TILE(k))), 0, steady[l])
Held holding(uint word) {
  Held held;
  held.runs[0] = run_of_pair(in_word(word));
  return held;
}
#else
#define TO_TILE(held, e) as_bits(lane_at(held, e, steady[0]))
#define HELD(k, l) as_lane(IN_TILE(k))
#endif
#endif

// A tile of dense lines starts at a whole four, and these are the item's fours in it.
#define EACH_FOUR EACH_HELD if (k < length && 4 * (item + k * GROUP) < tile_lines * length)
#define TILE_FOUR ((first_line >> 2) * length + item + k * GROUP)

// Nothing else hides the latency of these loads, so none waits for a test or for the one before.
#define TAKEN (LANES == 1 ? 4 : 2)
#define EACH_TAKEN UNROLL for (int k = 0; k < TAKEN; ++k) EACH_LANE
#define FOLD_STATES(start, from, to, step_weight)                                               \
  for (Index at = from + slice; at < to; at += TAKEN * slices) {                                \
    State taken[TAKEN][LANES];                                                                  \
    EACH_TAKEN taken[k][l] = load_state(parts, start + least(at + k * slices, to - 1) * inner); \
    EACH_TAKEN {                                                                                \
      State state = moved(taken[k][l], 1, (at + k * slices) * step_weight);                     \
      states[l] = merge(states[l], at + k * slices < to ? state : nothing());                   \
    }                                                                                           \
  }

// A tree brings each column's total to its first slice. No place is written twice, so one barrier
// serves each level, and the levels within a subgroup need none. Only a kernel that IS_NARROW
// spends registers on those.
#define NEAR_SLICES (IS_NARROW != 0 && slices_are_adjacent != 0 ? SUBGROUP : 1)
#define FOLD_SLICES                                                                         \
  for (Index span = first_span; span >= NEAR_SLICES; span >>= 1) {                          \
    if (within(slice - span, span)) EACH_LANE partial[l * GROUP + item] = states[l];        \
    sync();                                                                                 \
    if (slice < span && slice + span < slices) {                                            \
      EACH_LANE states[l] = merge(states[l], partial[l * GROUP + item + span * slice_gap]); \
    }                                                                                       \
  }                                                                                         \
  for (Index span = least(first_span, NEAR_SLICES / 2); span > 0; span >>= 1) EACH_LANE {   \
    State other = states[l];                                                                \
    TAKE_FROM_ITEM(State, other, item + span)                                               \
    states[l] = merge(states[l], other);                                                    \
  }

#define FIRST_SEGMENT(l) (is_real[l] ? outers[l] * segments * inner + inners[l] : 0)
#define STORE_SEGMENT(buffer)                                           \
  EACH_LANE if (slice == 0 && is_real[l]) {                             \
    store_state(buffer, FIRST_SEGMENT(l) + segment * inner, states[l]); \
  }

// `pitch` is `inner`, or more if no tile may reach into the next outer index. Items that are side
// by side should read side by side, so `slices_are_adjacent` says which of the two varies faster,
// and `fastest` is its count. `weight` turns a position in a line into a part of an index.
// A line has `pieces` segments. If there are more, they take the same line of later copies of x.
// With KEEPS_EXTREMES, y takes their indices.
// `arrivals` has a zero for each tile, and is left so.
// `window` is (size, step, before, extent), and a window's divisor counts the cells in `counted`.
KERNEL(INPUT(x) OUTPUT(y) OUTPUT(extremes) EXCHANGE(parts) EXCHANGE(arrivals)
       VALUE(int, source) VALUE(int, keeps_states) VALUE(int, keeps_factors) VALUE(int, joins)
       VALUE(Index, outer) VALUE(Index, length) VALUE(Index, inner) VALUE(Divisor, pitch)
       VALUE(Divisor, tiles) VALUE(Index, segments) VALUE(Divisor, pieces)
       VALUE(Index, segment_length)
       VALUE(Index, columns) VALUE(Index, slices) VALUE(Index, first_span)
       VALUE(Divisor, fastest) VALUE(int, slices_are_adjacent)
       VALUE(Index, weight) VALUE(Divisor, windows) VALUE(Index4, window) VALUE(Index4, counted)
       VALUE(Count, divisor) VALUE(int, takes_root) VALUE(int, has_long_indices)
       VALUE(Index, table_pitch) VALUE(Real4, limits) VALUE(Divisor, by_length)
       VALUE(float4, codings),
       SHARED(State, partial, LANES * GROUP) SHARED(uint, arrived, 1)
       SHARED(Bits, tile, SHAPE == STAGED ? 4 * DEPTH * GROUP : 1)) {
  Index item = item_id();
  Index slow = divide(item, fastest);
  Index fast = item - slow * fastest.x;
  Index slice = slices_are_adjacent != 0 ? fast : slow;
  Index column = slices_are_adjacent != 0 ? slow : fast;
  Index slice_gap = slices_are_adjacent != 0 ? 1 : columns;  // In items.
  Index segment = divide(group_id(), tiles);
  Index copy = divide(segment, pieces);
  Index tile_id = group_id() - segment * tiles.x;
  Index first_line = tile_id * (LANES * columns);
  Index tile_lines = least(LANES * columns, outer - first_line);

  // Each line's outer and inner index. A lane past the end reads the first lane's line again.
  bool is_real[LANES];
  Index outers[LANES], inners[LANES], starts[LANES];
  State states[LANES];
  EACH_LANE {
    Index line = first_line + (SHAPE == APART ? column + l * columns : LANES * column + l);
    outers[l] = SHAPE == ADJACENT && l > 0 ? outers[0] : divide(line, pitch);
    inners[l] = line - outers[l] * pitch.x;
    is_real[l] = outers[l] < outer && inners[l] < inner && slice < slices;
    if (SHAPE == ADJACENT) is_real[l] = is_real[0];
    Index start = (copy * outer + outers[l]) * length * inner + inners[l];
    starts[l] = is_real[l] ? start : l == 0 ? 0 : starts[0];
    if (SHAPE == PACKED) starts[l] = line * length;
    states[l] = nothing();
  }
  Index first = (segment - copy * pieces.x) * segment_length;
  Index end = is_real[0] ? least(first + segment_length, length) : first;
  // A short range is a constant. An idle item leaves, unless its loads have tests of their own.
  if (IS_SHORT != 0) {
    if (SHAPE != PACKED && !is_real[0]) return;
    first = 0;
    end = length;
  }

#if WINDOWS
  Index plane = divide(outers[0], windows);
  Index window_start = (outers[0] - plane * windows.x) * window.y - window.z;
  if (source == ELEMENTS && is_real[0]) {
    Index real_start = most(window_start, 0);
    end = most(first, least(end, least(window_start + window.x, window.w) - real_start));
    EACH_LANE starts[l] += (plane * window.w + real_start - outers[0] * length) * inner;
  }
#endif

#if SHAPE == ROW
  Index origin = LANES == 1 ? starts[0] : starts[0] / LANES;
  Index head = origin + first;
  Index head_edges = least(end - first, -head & (RUN - 1));
  Index edges = head_edges + ((end - first - head_edges) & (RUN - 1));
  Index body = end - first - edges;
  Index first_step = (head + head_edges) / RUN + slice;
  Index end_step = (head + head_edges + body) / RUN;
#define EDGE(i) (head + i + (i < head_edges ? 0 : body))
#define IN_EDGE(l) lane_at(edge[l], 0, steady[l])
#define HOLD_EDGE(i) EACH_LANE FETCH_ONE(edge[l], EDGE(i) * LANES + l)
#else
  Index first_step = first + slice;
  Index end_step = end;
#endif

  Held held[DEPTH * HELD_PER_STEP];
  Steady steady[LANES];
  if (source == ELEMENTS) EACH_LANE FETCH_STEADY(steady[l], is_real[l] ? starts[l] : 0)
#if SHAPE == STAGED
  EACH_FOUR FETCH_RUN(held[k], TILE_FOUR)
  EACH_FOUR EACH_ELEMENT(4) tile[4 * (item + k * GROUP) + e] = TO_TILE(held[k], e);
  sync();
#endif
  Index next = first_step;
  if (source == STATES) {
    FOLD_STATES(starts[l], first, end, weight)
  } else {
#if SHAPE == ROW
    Held edge[LANES];
    if (slice < edges) HOLD_EDGE(slice)  // In flight with the first steps.
#endif
    for (; next < end_step; next += DEPTH * slices) {
      HOLD(next)
#if SHAPE == ROW
#define TERM(pixel) IN_STEP(k, (part + pixel) * LANES + l)
#define FOLD_RUN                                                                         \
  UNROLL for (int part = 0; part < RUN; part += 4) EACH_LANE {                           \
    Lane4 v = make_lane4(TERM(0), TERM(1), TERM(2), TERM(3));                            \
    states[l] = then(states[l], fold4(v, (next + k * slices) * RUN + part - origin, 1)); \
  }
      // If a short fold had the same test as its load, a compiler might do them in turns.
      if (FOLD <= MAX && next + (DEPTH - 1) * slices < end_step) {
        EACH_HELD FOLD_RUN
      } else {
        EACH_STEP(next) FOLD_RUN
      }
#else
      UNROLL for (int k = 0; k < DEPTH; k += 4) {
        Index position = next + k * slices;
        if (position + 3 * slices < end_step) {
          EACH_LANE {
            Lane4 v = make_lane4(HELD(k, l), HELD(k + 1, l), HELD(k + 2, l), HELD(k + 3, l));
            states[l] = then(states[l], fold4(v, position, slices));
          }
        } else {
          UNROLL for (int j = 0; j < 3; ++j) {
            if (position + j * slices >= end_step) break;
            EACH_LANE states[l] = then(states[l], leaf(HELD(k + j, l), position + j * slices));
          }
        }
      }
#endif
    }
#if SHAPE == ROW
    for (Index i = slice; i < edges; i += slices) {
      if (i != slice) HOLD_EDGE(i)
      EACH_LANE states[l] = merge(states[l], leaf(IN_EDGE(l), EDGE(i) - origin));
    }
#endif
    EACH_LANE states[l] = moved(states[l], weight, 0);
  }

#if !IS_SHORT
  FOLD_SLICES
#endif
#if JOINS
  if (joins != 0) {
    STORE_SEGMENT(parts)
    sync_buffers();
    if (item == 0) {
      device_fence();
      arrived[0] = add_to_word(arrivals, tile_id, 1u);
      device_fence();
    }
    sync_buffers();
    if (to_index(arrived[0]) != segments - 1) return;
    if (item == 0) add_to_word(arrivals, tile_id, to_uint(-segments));
    EACH_LANE states[l] = nothing();
    if (is_real[0]) FOLD_STATES(FIRST_SEGMENT(l), 0, segments, 0)
    FOLD_SLICES
  }
#endif
  if (keeps_states != 0) {
    STORE_SEGMENT(y)
    return;
  }
