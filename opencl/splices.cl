// Element-wise work that is spliced into a kernel's loads or stores. The host writes it as macros,
// since a function cannot see a buffer. Without those macros, x is loaded and y stored as they are.
//
// A position counts the elements of x or y as if the array were in memory. Each operand of the work
// has a Run, which one of these fills:
//
//   FETCH_ONE(held, at)       for the element at a position
//   FETCH_RUN(held, i)        for the i-th RUN of elements
//   FETCH_STEADY(steady, at)  for those operands that are the same for all of an item's loads
//   ON_LOAD(held, e, steady)  is then element e of x
//
//   FETCH_ONE_TO_STORE(with, at) and FETCH_RUN_TO_STORE(with, i), likewise
//   ON_STORE(bits, with, e)   is what is stored for element e of y, in STORED_BYTES

// For a RUN of elements, whose operands have an `index` that depends on e.
#define FETCH_APART(run, buffer, size, index)                                          \
  run = empty_run();                                                                   \
  EACH_ELEMENT(RUN) {                                                                  \
    Index from = index;                                                                \
    run = with_element(run, size < 4 ? 4 : size, e, load_element(buffer, size, from)); \
  }

#if SPLICES_LOADS
LOAD_FUNCTION
#else
#define HELD_RUNS 1
#define STEADY_RUNS 1
#define FETCH_ONE(held, at) held.runs[0] = load_run(x, X_BYTES, at);
#define FETCH_RUN(held, i) held.runs[0] = load_run(x, RUN * X_BYTES, i);
#define FETCH_STEADY(steady, at) {}
#define ON_LOAD(held, e, steady) element(held.runs[0], X_BYTES, e)
#endif

#if SPLICES_STORES
STORE_FUNCTION
#else
#define STORE_RUNS 1
#define STORED_BYTES Y_BYTES
#define FETCH_ONE_TO_STORE(with, at)
#define FETCH_RUN_TO_STORE(with, i)
#define ON_STORE(bits, with, e) bits
#endif

STRUCT(Held, Run runs[HELD_RUNS];)
STRUCT(Steady, Run runs[STEADY_RUNS];)
STRUCT(ToStore, Run runs[STORE_RUNS];)
