// The arithmetic of indices, which every kernel shares.

#ifndef SUBGROUP
#define SUBGROUP 1
#define TAKE_FROM_ITEM(type, v, item) {}
#endif

Index least(Index a, Index b) { return a < b ? a : b; }
Index most(Index a, Index b) { return a > b ? a : b; }
bool within(Index i, Index extent) { return to_unsigned(i) < to_unsigned(extent); }

// How many of `size` cells from `start` are from `low` up to `high`.
Index overlap(Index start, Index size, Index low, Index high) {
  return least(start + size, high) - most(start, low);
}

// A value, with the multiplier and shift that divide by it. GPUs have no integer division.
#define Divisor Index4

// For n >= 0.
Index divide(Index n, Divisor d) {
  return to_index((high_product(n, d.y) + to_unsigned(n)) >> to_unsigned(d.z));
}
Index modulo(Index n, Divisor d) { return n - divide(n, d) * d.x; }
