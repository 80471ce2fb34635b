// A Run is up to 32 bytes of elements, as they lie in memory. A kernel moves RUN elements at once,
// or one. Sizes and places are always constants, so only the words in use take registers.
//
// A kernel takes elements from a Run only after all of its loads, since that waits for the load.

STRUCT(Run, uint4 low; uint4 high;)

Run run_of(uint4 low, uint4 high) {
  Run run;
  run.low = low;
  run.high = high;
  return run;
}
Run run_of_quad(uint4 quad) { return run_of(quad, make_uint4(0u)); }
Run run_of_pair(uint2 pair) { return run_of_quad(make_uint4(pair, 0u, 0u)); }
Run empty_run() { return run_of_quad(make_uint4(0u)); }

uint2 element(Run run, int size, int e) {
  int at = size * e;
  uint4 quad = at < 16 ? run.low : run.high;
  uint2 pair = (at & 8) == 0 ? quad.xy : quad.zw;
  return make_uint2(((at & 4) == 0 ? pair.x : pair.y) >> (8 * (at & 3)), pair.y);
}

// The element's place must hold zeros.
Run with_element(Run run, int size, int e, uint2 bits) {
  int at = size * e;
  uint word = size < 4 ? (bits.x & ~(~0u << (8 * size))) << (8 * (at & 3)) : bits.x;
  uint2 pair = size == 8 ? bits : (at & 4) == 0 ? in_word(word) : make_uint2(0u, word);
  uint4 quad = (at & 8) == 0 ? make_uint4(pair, 0u, 0u) : make_uint4(0u, 0u, pair);
  return at < 16 ? run_of(run.low | quad, run.high) : run_of(run.low, run.high | quad);
}

// In these three, `i` counts in units of `size` bytes.
#define load_element(buffer, size, i)             \
  ((size) == 1   ? in_word(load_byte(buffer, i))  \
   : (size) == 2 ? in_word(load_short(buffer, i)) \
   : (size) == 4 ? in_word(load_word(buffer, i))  \
                 : load_pair(buffer, i))
#define load_run(buffer, size, i)                              \
  ((size) <= 8    ? run_of_pair(load_element(buffer, size, i)) \
   : (size) == 16 ? run_of_quad(load_quad(buffer, i))          \
                  : run_of(load_quad(buffer, 2 * (i)), load_quad(buffer, 2 * (i) + 1)))
#define store_run(buffer, size, i, run)                          \
  {                                                              \
    if ((size) == 1) store_byte(buffer, i, run.low.x);           \
    if ((size) == 2) store_short(buffer, i, run.low.x);          \
    if ((size) == 4) store_word(buffer, i, run.low.x);           \
    if ((size) == 8) store_pair(buffer, i, run.low.xy);          \
    if ((size) == 16) store_quad(buffer, i, run.low);            \
    if ((size) == 32) store_quad(buffer, 2 * (i), run.low);      \
    if ((size) == 32) store_quad(buffer, 2 * (i) + 1, run.high); \
  }

#define EACH_ELEMENT(count) UNROLL for (int e = 0; e < count; ++e)
