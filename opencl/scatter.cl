// Puts each element of x, seen as (outer, positions, inner), at its index in y, seen as
// (outer, cells, inner). An index outside the plane is ignored.
//
// Of equal indices the last must win, whatever order the items run in. So three launches clear
// `winners`, raise each to one more than the last position that names its cell, and fill y from
// them and from `filler`. An item takes DEPTH elements.

#define CLEAR 0
#define CLAIM 1
#define FILL 2

// `planes` divides by the size of one outer index: x's to claim, and y's to fill. `other_plane` is
// the size that the other array has. y may be the part of a plane from `first_cell` on, and x a
// later part of its own, which `overlays` what the earlier ones have filled.
KERNEL(INPUT(x) INPUT(indices) OUTPUT(y) OUTPUT(winners)
       VALUE(int, job) VALUE(Index, count) VALUE(Divisor, inner) VALUE(Divisor, planes)
       VALUE(Index, other_plane) VALUE(Index, cells) VALUE(int, has_long_indices)
       VALUE(Index, first_cell) VALUE(int, overlays) VALUE(uint4, filler),
       NO_ARRAYS) {
  Index first = group_id() * (GROUP * DEPTH) + item_id();
  uint2 held[DEPTH];
  UNROLL for (int k = 0; k < DEPTH; ++k) {
    Index i = first + k * GROUP;
    if (i >= count || job == CLEAR) break;
    if (job == FILL) {
      held[k] = make_uint2(load_word(winners, i), 0u);
    } else if (has_long_indices != 0) {
      held[k] = load_pair(indices, i);
    } else {
      uint word = load_word(indices, i);
      held[k] = make_uint2(word, to_uint(to_int(word) >> 31));
    }
  }

  UNROLL for (int k = 0; k < DEPTH; ++k) {
    Index i = first + k * GROUP;
    if (i >= count) break;
    Index outer = divide(i, planes);
    Index position = divide(i - outer * planes.x, inner);
    Index other = outer * other_plane + (i - outer * planes.x - position * inner.x);
    if (job == CLEAR) {
      store_word(winners, i, 0u);
    } else if (job == CLAIM) {
      Index cell = to_index(to_unsigned(index_of(held[k])) - to_unsigned(first_cell));
      if (within(cell, cells)) raise_word(winners, other + cell * inner.x, to_uint(position + 1));
    } else if (held[k].x != 0u || overlays == 0) {
      Unit value = unit_of(filler);
      if (held[k].x != 0u) value = load_unit(x, other + to_index(held[k].x - 1u) * inner.x);
      store_unit(y, i, value);
    }
  }
}
